import json

import pytest

from tests.support import needs

torch = needs("torch")
needs("transformers")

import shopfloor  # noqa: E402
from shopfloor.errors import DataError, UsageError  # noqa: E402
from tests.training.test_paper_policy import encoder, state  # noqa: E402, F401

SHOP = ["--profile", "sample", "--allow-other-pack", "--max-tasks", 2, "--quiet"]


@pytest.fixture
def table(cli, state, tmp_path):  # noqa: F811
    """Give the command with tiny random weights."""
    torch.save(state, tmp_path / "model.pth")

    def run(*flags, shop=SHOP, il_rl="model.pth"):
        models = ["--il-model", tmp_path / "model.pth", "--il-rl-model", tmp_path / il_rl, "--search-model", "none"]
        return cli("paper-table", tmp_path / "table", *shop, *models, *flags).out

    return run


def test_the_table_has_each_runs_figures_beside_the_published_ones_and_says_what_differs(table, tmp_path):
    lines = table().splitlines()
    rows = json.loads(table("--json"))["rows"]
    published = {"rule": ["45.6", "9.6"], "paper-il": ["59.9", "29.1"], "paper-il-rl": ["62.4", "28.7"]}
    for (agent, figures), line, row in zip(published.items(), lines[1:4], rows, strict=True):
        run = shopfloor.open_run(tmp_path / "table" / agent)
        assert (row["agent"], run.config.episodes.spec.protocol, len(run.trajectories)) == (agent, "paper", 2)
        assert (row["average_reward"], row["success_rate"]) == (run.score, run.success_rate)
        low, high = run.metrics["intervals"]["average_reward"]
        cells = [cell.strip() for cell in line.split("  ") if cell]
        assert cells[2:4] == [f"{100 * run.score:.1f} ({100 * low:.1f} to {100 * high:.1f})", figures[0]]
        assert cells[5] == figures[1]
    differences = "\n".join(lines[4:])
    assert differences.count("This run departs from the paper protocol") == 1
    assert "Imitation, Imitation + RL: The image features (feat_conv.pt and feat_ids.pt) were absent" in differences
    assert f"The choice model was given as {tmp_path / 'model.pth'}" in differences
    assert "Imitation, Imitation + RL: The search model was given as none" in differences


def test_a_stopped_table_shows_its_rows_and_goes_on_with_the_same_episodes_only(table, tmp_path, capsys):
    with pytest.raises(DataError, match=r"absent\.pth"):
        table(il_rl="absent.pth")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[:4]] == [
        "Agent",
        "Rule",
        "Imitation",
        "What",
    ]
    with pytest.raises(UsageError, match="has 1 trial of 2 tasks on sample, and this command asks for 1 trial of 500"):
        table(shop=SHOP[:3])
    episodes = tmp_path / "table" / "paper-il" / "episodes.jsonl"
    first, _ = episodes.read_bytes().splitlines(keepends=True)
    episodes.write_bytes(first)
    assert [row["scored_trials"] for row in json.loads(table("--json"))["rows"]] == [2, 2, 2]
    assert episodes.read_bytes().startswith(first)
