"""Where the drop-in finds its data."""

import gzip
import json
import shutil

import pytest

from shopfloor.data.home import installed_packs, pack_path
from shopfloor.errors import DataError, PackError
from tests.support import needs, needs_fork, recorded, run_python
from web_agent_site import utils
from web_agent_site.engine import engine
from web_agent_site.envs import WebAgentTextEnv

WORKERS = """
import json, multiprocessing, pickle, random, sys, numpy
from web_agent_site.envs import WebAgentTextEnv

def generators():
    return pickle.dumps((random.getstate(), numpy.random.get_state()))

def work(seed):
    before = generators()
    together.wait()
    env = WebAgentTextEnv("text", sys.argv[1], seed=seed, human_goals=seed % 2)
    pack = env.server._shop.pack
    # Only a process that builds the pack loads the tagger.
    built = "spacy" in sys.modules
    results.put((str(pack.path), pack.path.stat().st_ino, built, env.reset(0)[0], generators() == before))

context = multiprocessing.get_context("fork")
together, results = context.Barrier(32), context.Queue()
for seed in range(32):
    context.Process(target=work, args=[seed]).start()
print(json.dumps([results.get(timeout=200) for _ in range(32)]))
"""


@pytest.fixture
def products(odd_files, tmp_path):
    """Under the official names; one of the files is gzipped."""
    shutil.copy(odd_files.instructions, tmp_path / "items_human_ins.json")
    (tmp_path / "items_ins_v2_1000.json.gz").write_bytes(gzip.compress(odd_files.attributes.read_bytes()))
    return shutil.copy(odd_files.products, tmp_path / "items_shuffle_1000.json")


@needs_fork
def test_32_workers_that_start_at_once_share_one_import(products, empty_home, tagger):
    done = run_python("-c", WORKERS, products, env={"SHOPFLOOR_TAGGER": tagger})
    paths, files, built, pages, untouched = zip(*json.loads(done.stdout), strict=True)
    assert (len(set(paths)), len(set(files)), sum(built)) == (1, 1, 1)
    assert len(set(pages)) > 8
    assert all(untouched)
    assert [str(path) for path in installed_packs().values()] == [paths[0]]
    # No tagger is at hand here, so a later worker can only have found that pack.
    assert WebAgentTextEnv("text", products, seed=0).reset(0)[0] in pages


def test_without_a_tagger_an_import_gives_the_command(products, empty_home):
    with pytest.raises(DataError, match="shopfloor data fetch tagger"):
        WebAgentTextEnv(file_path=str(products))


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ("items_shuffle_1000.json", "no product file.*Check file_path"),
        ("items_ins_v2_1000.json.gz", "items_ins_v2_1000.json. Put it there, or name it with attr_path"),
        ("items_human_ins.json", "Human goals need .*items_human_ins.json"),
    ],
)
def test_a_missing_file_is_named(missing, cause, products, empty_home):
    products.with_name(missing).unlink()
    with pytest.raises(DataError, match=cause):
        WebAgentTextEnv(file_path=products, human_goals=True)


@pytest.mark.parametrize("suffix", ["", "_10000"])
def test_a_larger_catalogue_never_gets_the_small_attributes(suffix, products, empty_home):
    with pytest.raises(DataError, match=rf"no attribute file at .*items_ins_v2{suffix}\.json"):
        WebAgentTextEnv(file_path=products.rename(products.with_name(f"items_shuffle{suffix}.json")))


@pytest.mark.parametrize("suffix", ["_10000", "_100", "_10k"])
def test_a_subset_s_files_are_found_by_its_suffix(suffix, odd, odd_files, tmp_path):
    products = shutil.copy(odd_files.products, tmp_path / f"items_shuffle{suffix}.json")
    shutil.copy(odd_files.attributes, tmp_path / f"items_ins_v2{suffix}.json")
    shutil.copy(odd_files.instructions, tmp_path / f"items_human_ins{suffix}.json")
    for other in ("items_ins_v2.json", "items_ins_v2_1000.json"):
        (tmp_path / other).write_text("{}")
    assert WebAgentTextEnv(file_path=products, human_goals=True).server.goals == recorded("odd/goals_human")


def test_files_that_a_named_pack_came_from_are_not_imported_again(small, small_files):
    before = installed_packs()
    assert len(WebAgentTextEnv(file_path=small_files.products).server.goals) == 6910
    assert len(WebAgentTextEnv(file_path=small_files.products, num_products=100).server.all_products) == 100
    assert installed_packs().keys() - before.keys() <= {"odd"}


def test_attr_path_names_the_attribute_file_wherever_it_is(small, small_files, tmp_path):
    (products := tmp_path / "products.json.gz").symlink_to(small_files.products)
    env = WebAgentTextEnv(file_path=str(products), attr_path=str(small_files.attributes), human_goals=True)
    assert (env.server._shop.pack.name, len(env.server.goals)) == (small, 13)
    with pytest.raises(DataError, match=r"no attribute file at .*mine\.json"):
        WebAgentTextEnv(file_path=products, attr_path=tmp_path / "mine.json")


def test_official_names_without_files_mean_the_installed_pack(small, tmp_path):
    """As verl-agent calls it."""
    program = (
        "from web_agent_site.envs import WebAgentTextEnv as Env; "
        "names = {'file_path': 'data/items_shuffle_1000.json', 'attr_path': 'data/items_ins_v2_1000.json'}; "
        "print([len(Env(**names, seed=seed, human_goals=seed).server.goals) for seed in (0, 1)])"
    )
    done = run_python("-c", program, cwd=tmp_path)
    assert done.stdout == "[6910, 13]\n"
    (line,) = done.stderr.splitlines()
    assert "items_shuffle_1000.json does not exist, so the installed pack small" in line


def test_a_pack_stands_in_only_for_its_own_files(small, small_files, odd_files, tmp_path):
    absent = tmp_path / "items_shuffle_1000.json"
    with pytest.raises(DataError, match="or run `shopfloor data fetch full`"):
        WebAgentTextEnv(file_path=tmp_path / "items_shuffle.json")
    with pytest.raises(DataError, match=r"small cannot stand in, since .*attributes\.json is not its own"):
        WebAgentTextEnv(file_path=absent, attr_path=odd_files.attributes)
    with pytest.raises(DataError, match="no product file"):
        WebAgentTextEnv(file_path=absent, attr_path=tmp_path / "mine.json")
    with pytest.warns(UserWarning, match="items_shuffle_1000.json does not exist"):
        WebAgentTextEnv(file_path=absent, attr_path=small_files.attributes)
    with pytest.warns(UserWarning, match="items_ins_v2_1000.json does not exist"):
        assert len(WebAgentTextEnv(file_path=shutil.copy(small_files.products, tmp_path)).server.goals) == 6910


def test_paths_written_on_the_modules_are_used(odd, odd_files, monkeypatch):
    """As elizaOS calls it."""
    for module in (utils, engine):
        monkeypatch.setattr(module, "DEFAULT_ATTR_PATH", str(odd_files.attributes))
        monkeypatch.setattr(module, "HUMAN_ATTR_PATH", str(odd_files.instructions))
    server = WebAgentTextEnv(file_path=str(odd_files.products), human_goals=1).server
    assert server.goals == recorded("odd/goals_human")
    assert engine.load_products(filepath=str(odd_files.products))[0] == server.all_products
    with pytest.warns(UserWarning, match="no effect without a file_path"):
        WebAgentTextEnv()
    monkeypatch.setattr(utils, "DEFAULT_FILE_PATH", str(odd_files.products))
    assert WebAgentTextEnv(human_goals=1).server.goals == server.goals


def test_a_fetched_pack_is_used_but_never_the_sample(small, home, empty_home, monkeypatch):
    monkeypatch.delenv("SHOPFLOOR_PROFILE", raising=False)
    with pytest.raises(PackError, match="shopfloor data fetch small"):
        WebAgentTextEnv()
    pack_path(small).parent.mkdir(parents=True)
    shutil.copy(home / "packs" / "small.pack", pack_path(small))
    assert len(WebAgentTextEnv().server.all_products) == 1000


def test_without_the_feature_files_get_image_says_where_they_come_from():
    with pytest.raises(DataError, match=r"feat_conv\.pt and feat_ids\.pt in .*features.*princeton-nlp/WebShop"):
        WebAgentTextEnv(get_image=1)


def test_get_image_reads_the_feature_files(small, home, empty_home, monkeypatch):
    torch = needs("torch")
    monkeypatch.setenv("SHOPFLOOR_PROFILE", str(home / "packs" / "small.pack"))
    product = WebAgentTextEnv().server.all_products[0]
    (folder := empty_home / "features").mkdir(parents=True)
    features = torch.arange(1024.0).reshape(2, 512)
    torch.save(features, folder / "feat_conv.pt")
    for write, cause in [
        (lambda path: path.write_text("<html>over quota"), "cannot be read"),
        (lambda path: torch.save(["one"], path), "a row for each"),
    ]:
        write(folder / "feat_ids.pt")
        with pytest.raises(DataError, match=cause):
            WebAgentTextEnv(get_image=True)
    torch.save(["another", product["MainImage"]], folder / "feat_ids.pt")
    env = WebAgentTextEnv(get_image=True)
    env.step(f"search[<q> {product['query']}]")
    assert env.get_image().equal(torch.zeros(512))
    env.step(f"click[{product['asin']}]")
    assert env.get_image().equal(features[1])
