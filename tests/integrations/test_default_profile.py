"""Every host opens the same pack when a user names none."""

import json
import shutil
import warnings

import gymnasium
import pytest

from shopfloor.chat import environment_registry
from shopfloor.data.home import pack_path
from shopfloor.errors import ShopfloorWarning
from shopfloor.hosts import trl
from tests.support import needs, needs_vector_env, run_cli


def through_gymnasium():
    return gymnasium.make("shopfloor:WebShop-v0").unwrapped.shop.pack.name


def through_the_vector_env():
    needs_vector_env()
    return gymnasium.make_vec("shopfloor:WebShop-v0", 2).shop.pack.name


def through_a_conversation():
    return environment_registry.get().shop.pack.name


def through_trl():
    return trl.WebShopEnvironment()._config.suite.pack.name


def through_inspect():
    needs("inspect_ai")
    from shopfloor.hosts.inspect import webshop

    return webshop(max_tasks=1).metadata["pack"]["name"]


@pytest.fixture
def fetch_small(small, home):
    def fetch():
        pack_path(small).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(home / "packs" / pack_path(small).name, pack_path(small))

    return fetch


@pytest.mark.parametrize(
    "pack_name", [through_gymnasium, through_the_vector_env, through_a_conversation, through_trl, through_inspect]
)
def test_the_variable_else_a_fetched_pack_else_the_sample_with_a_warning(
    pack_name, fetch_small, empty_home, monkeypatch
):
    with pytest.warns(ShopfloorWarning, match="made-up sample"):
        assert pack_name() == "sample"
    with warnings.catch_warnings():
        warnings.simplefilter("error", ShopfloorWarning)
        fetch_small()
        assert pack_name() == "small"
        monkeypatch.setenv("SHOPFLOOR_PROFILE", "sample")
        assert pack_name() == "sample"


def test_a_data_set_names_the_default_pack_for_its_workers(fetch_small, empty_home, tmp_path):
    parquet = needs("pyarrow.parquet")

    def written():
        done = run_cli("dataset", "--max-tasks", "1", "--output", tmp_path / "rows.parquet")
        (row,) = parquet.read_table(tmp_path / "rows.parquet").to_pylist()
        return json.loads(row["extra_info"]["setup"])["options"]["profile"], "made-up sample" in done.stderr

    assert written() == ("sample", True)
    fetch_small()
    assert written() == ("small", False)
