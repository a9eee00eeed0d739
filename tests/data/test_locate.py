"""The pack of a user who names none."""

import json
import shutil

import pytest

from shopfloor.data.home import pack_path
from shopfloor.data.locate import default_profile, find_pack
from shopfloor.errors import PackError, ShopfloorWarning
from tests.catalogues import make_pack, record
from tests.support import run_cli


@pytest.fixture
def install(tmp_path, empty_home):
    """Installs a tiny pack under a name."""
    tiny = make_pack(tmp_path, [record()])

    def copy(name):
        pack_path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tiny.path, pack_path(name))

    return copy


@pytest.mark.filterwarnings("error")
def test_the_variable_goes_before_full_and_full_before_small(install, monkeypatch):
    install("mine")
    for name in ("small", "full"):
        install(name)
        assert default_profile() == find_pack().name == name
    for name in ("mine", "sample"):
        monkeypatch.setenv("SHOPFLOOR_PROFILE", name)
        assert default_profile() == find_pack().name == name


def test_the_sample_is_the_last_resort_and_comes_with_a_warning(install, monkeypatch):
    install("mine")
    monkeypatch.setenv("SHOPFLOOR_PROFILE", "")
    with pytest.warns(ShopfloorWarning, match="made-up sample.*data fetch small"):
        assert find_pack().info.is_sample


def test_a_default_that_cannot_be_opened_is_not_passed_over(install, monkeypatch):
    install("small")
    pack_path("full").write_text("no pack")
    with pytest.raises(PackError, match="damaged"):
        find_pack()
    monkeypatch.setenv("SHOPFLOOR_PROFILE", "absent")
    with pytest.raises(PackError, match="no pack named 'absent'"):
        find_pack()


@pytest.mark.parametrize("command", ["verify", "tag"])
def test_the_data_commands_take_the_default(install, command):
    done = run_cli("data", command, "--json")
    assert json.loads(done.stdout)["name"] == "sample"
    assert "made-up sample" in done.stderr
    install("small")
    done = run_cli("data", command, "--json")
    assert json.loads(done.stdout)["name"] == "small"
    assert "made-up sample" not in done.stderr
