import hashlib
import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from shopfloor.cli.data import data
from shopfloor.data import official
from shopfloor.data.download import install
from shopfloor.data.file_packs import pack_for_files
from shopfloor.data.home import pack_path
from shopfloor.data.importer import import_files
from shopfloor.data.locate import find_pack
from shopfloor.data.pack import open_pack
from shopfloor.data.verify import verify_pack
from shopfloor.errors import PackError, UsageError
from tests.catalogues import flags, record, write_files
from tests.data.mirror_server import serving
from tests.support import run_cli

pytestmark = pytest.mark.usefixtures("empty_home")

PACK_FLAGS = ("--tagger=x", "--no-tag", "--workers=2")
EXPORT_FLAGS = ("--column=a=b", "--currency=", "--decimal=point", "--encoding=cp1250", "--format=table", "--dry-run")


@pytest.fixture
def files(tmp_path, tagger, monkeypatch):
    monkeypatch.setenv("SHOPFLOOR_TAGGER", str(tagger))
    return write_files(tmp_path / "files", [record("A"), record("B")])


def start_import(files):
    command = [sys.executable, "-m", "shopfloor", "data", "import", "mine", *flags(files)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def test_import_list_and_verify(files):
    assert "mine: 2 products" in run_cli("data", "import", "mine", *flags(files)).stdout
    pack_path("broken").write_text("no pack")
    listed = {pack["name"]: pack for pack in json.loads(run_cli("data", "list", "--json").stdout)}
    assert listed["mine"]["sources"]["products"]["sha256"] == hashlib.sha256(files.products.read_bytes()).hexdigest()
    assert listed["mine"]["tagger"]["name"] == official.TAGGER_NAME
    assert listed["sample"]["is_sample"]
    assert "damaged" in listed["broken"]["error"]
    assert json.loads(run_cli("data", "verify", "mine", "--json").stdout)["ok"]
    assert "damaged" in run_cli("data", "verify", "broken", status=1).stderr
    assert pack_for_files(files).name == "mine"


def test_a_failed_import_keeps_the_old_pack(files, tmp_path):
    old = import_files("mine", files)
    bad = write_files(tmp_path / "bad", [record("A", pricing="free")])
    assert "record 1 (A): the field 'pricing'" in run_cli("data", "import", "mine", *flags(bad), status=1).stderr
    assert "cannot name a pack" in run_cli("data", "import", "../mine", *flags(files), status=2).stderr
    assert "no readable file" in run_cli("data", "import", "x", "--products=no", "--attributes=no", status=1).stderr
    assert find_pack("mine") is old


def test_killed_and_doubled_imports_leave_a_whole_pack(files, tmp_path):
    old = import_files("mine", files)
    newer = write_files(tmp_path / "newer", [record(f"P{number}") for number in range(300)])
    killed = start_import(newer)
    while killed.poll() is None and not list(old.path.parent.glob("*.partial")):
        time.sleep(0.0005)
    killed.kill()
    killed.wait()
    assert len(find_pack("mine")) in (2, 300)
    assert verify_pack(find_pack("mine"))
    assert [process.wait() for process in [start_import(newer), start_import(newer)]] == [0, 0]
    assert len(find_pack("mine")) == 300
    assert not list(old.path.parent.glob("*.partial"))


def test_workers_build_the_same_pack(files, tmp_path, monkeypatch):
    monkeypatch.setattr("shopfloor.data.webshop_files.BATCH_RECORDS", 7)
    many = write_files(tmp_path / "many", [record(f"P{number}", name=f"Mug {number % 9}") for number in range(60)])
    alone, together = (import_files(f"by-{workers}", many, workers=workers) for workers in (1, 2))
    assert (alone.info.digest, alone.container.sections) == (together.info.digest, together.container.sections)


def test_free_disk_is_checked_first(files, monkeypatch):
    usage = shutil.disk_usage(files.products)._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(PackError, match=r"free disk.*SHOPFLOOR_HOME"):
        import_files("mine", files)


@pytest.mark.parametrize("profile", ["small", "full"])
def test_fetch_downloads_imports_and_then_skips(files, monkeypatch, profile):
    contents = {path.name: path.read_bytes() for path in files}
    known = [official.OfficialFile(n, len(c), hashlib.sha256(c).hexdigest()) for n, c in contents.items()]
    monkeypatch.setitem(official.FILES_BY_PROFILE, profile, tuple(known))
    with serving(contents) as server:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("HF_ENDPOINT", f"{server.url}/good")
        pack = open_pack(install(profile))
    assert (pack.name, len(pack)) == (profile, 2)
    assert open_pack(install(profile)) is pack
    if profile == "full":
        with pytest.raises(PackError, match="has 2 as its records instead of 1181436"):
            verify_pack(pack)


def test_a_fetched_tagger_is_the_default(files, tagger, monkeypatch):
    monkeypatch.delenv("SHOPFLOOR_TAGGER")
    assert "data fetch tagger" in run_cli("data", "import", "mine", *flags(files), status=1).stderr
    run_cli("data", "fetch", "tagger", "--from", tagger.parent)
    assert import_files("mine", files).info.tagger["folder"].startswith(os.environ["SHOPFLOOR_HOME"])


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        *((f"fetch {what} --from absent", flag) for what in ("goals", "tagger") for flag in PACK_FLAGS),
        *(("import mine --products absent", flag) for flag in ("--tagger=x", "--no-tag", "--instructions=x")),
        *(("import mine --products absent --attributes absent", flag) for flag in EXPORT_FLAGS),
    ],
)
def test_a_flag_that_can_have_no_effect_is_refused_by_name(command, flag):
    refusal = CliRunner().invoke(data, [*command.split(), flag]).exception
    assert isinstance(refusal, UsageError)
    assert f"Leave out {flag.partition('=')[0]}." in str(refusal)


def test_tagging_with_other_weights_than_the_packs_is_refused(files, tagger, tmp_path):
    import_files("mine", files)
    other = shutil.copytree(tagger, tmp_path / "other", copy_function=shutil.copyfile)
    (other / "tagger" / "model").write_bytes(b"other weights")
    assert "Leave out --tagger" in run_cli("data", "tag", "mine", "--tagger", other, status=2).stderr
    assert "2 titles tagged" in run_cli("data", "tag", "mine", "--tagger", tagger).stdout


def test_one_product_is_counted_in_the_singular(files, tmp_path):
    one = write_files(tmp_path / "one", [record("A")])
    assert "mine: 1 product from 1 record," in run_cli("data", "import", "mine", *flags(one)).stdout


@pytest.mark.parametrize("name", ["small", "full", "Small"])
def test_an_export_cannot_take_the_name_of_an_official_catalogue(tmp_path, name):
    export = tmp_path / "export.csv"
    export.write_text("title,price\nBlue Mug,9.50\n")
    assert "Give your shop another" in run_cli("data", "import", name, "--products", export, status=2).stderr


def test_no_tag_says_when_it_skips_nothing(files):
    assert "--no-tag skips nothing" in run_cli("data", "import", "mine", *flags(files), "--no-tag").stderr


def test_an_exports_columns_are_named_whole_and_its_tasks_are_listed_as_generated(home, tmp_path):
    column = "Material (product.metafields.custom.material)"
    export = tmp_path / "shop.csv"
    export.write_text(f"id,title,price,{column}\nA,Mug,5,Clay\n")
    command = ("data", "import", "mine", "--products", export)
    assert repr(column) in run_cli(*command, "--show", "Fabric", status=2).stderr
    run_cli(*command, "--show", column)
    rows = [line.split()[:4] for line in run_cli("data", "list").stdout.splitlines()]
    assert ["mine", "1", "none", "generated"] in rows
