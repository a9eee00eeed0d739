"""`shopfloor data verify small`. To write its episodes again: python -m tests.parity.test_exactness"""

import json

import pytest

import shopfloor
from shopfloor.errors import PackError
from shopfloor.storefront import pages
from shopfloor.suites.classic.exactness import EPISODES_FILE, digest_of
from tests.support import recorded, run_cli


def as_spans(query, instruction):
    """The query as the longest runs of words that the instruction holds, or None if it lacks a word."""
    words, spans = query.split(" "), []
    while words:
        count = next((n for n in range(len(words), 0, -1) if " ".join(words[:n]) in instruction), 0)
        if count:
            run, words = " ".join(words[:count]), words[count:]
            spans.append([instruction.index(run), instruction.index(run) + len(run)])
        elif any(map(str.isalpha, words[0])):
            return None
        else:
            spans.append(words.pop(0))
    return spans


def as_position(action, clickables, instruction):
    name, _, argument = action.lower().removesuffix("]").partition("[")
    if action.startswith("search[") and action.endswith("]") and argument:
        return as_spans(argument, instruction)
    return clickables.index(argument) if name == "click" and action.endswith("]") and argument in clickables else None


def episodes_without_text():
    """The recorded episodes of language models that positions can express, with digests of the original's answers."""
    goals = recorded("reference/goals_synthetic")
    for episode in recorded("reference/episodes")[::2]:
        if episode["source"] == "walk" or episode["goals"] != "synthetic" or episode["show_attrs"]:
            continue
        answers = [episode["start"] | {"reward": 0.0, "done": False}, *episode["steps"]]
        instruction = goals[episode["goal"]]["instruction_text"].lower()
        steps = zip(episode["steps"], answers, strict=False)
        actions = [as_position(step["action"], before["clickables"], instruction) for step, before in steps]
        if None not in actions and not any(answer["done"] for answer in answers[:-1]):
            names = ("text", "text_rich", "url", "clickables", "reward", "done")
            yield [episode["goal"], actions, digest_of([[answer[name] for name in names] for answer in answers])]


def test_the_digests_are_of_the_originals_answers():
    assert json.loads(EPISODES_FILE.read_text()) == list(episodes_without_text())


def test_verify_replays_the_episodes(small):
    assert "give the same pages and rewards as the original" in run_cli("data", "verify", small).stdout


def test_a_changed_page_is_found(small, monkeypatch):
    monkeypatch.setattr(pages, "RESULTS_PER_PAGE", 3)
    with pytest.raises(PackError, match="differ from the original"):
        shopfloor.load(small).check_exactness()


if __name__ == "__main__":
    EPISODES_FILE.write_text(json.dumps(list(episodes_without_text()), separators=(",", ":")) + "\n")
