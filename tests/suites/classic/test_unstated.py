"""Goals that check what their instruction does not state."""

import gzip
import json

import pytest

import shopfloor
from shopfloor.suites.classic.audit import unstated_report, unstated_summary
from tests.support import shared


@pytest.mark.parametrize(
    ("instruction", "option", "stated"),
    [
        ("a NAVY mug", "07.navy_blue", "yes"),
        ("a mug with size: -", "-", "yes"),
        ("a card of 32 gb", "32gb", "spelling"),
        ("a rug of 6 by 9 feet", "6x9", "spelling"),
        ("a gray mug", "grey", "spelling"),
        ("a lightweight tent", "light weight", "spelling"),
        ("a navy mug", "bronze", "no"),
        ("shoes in size 10.5", "105", "no"),
        ("a mug to drink from", "pink", "no"),
    ],
)
def test_an_option_is_stated_or_not(instruction, option, stated):
    report = unstated_report(instruction, [option], [])
    assert (report["stated"], report["unstated_options"]) == (stated, [] if stated == "yes" else [option])


def test_the_counts_of_the_human_goals():
    with gzip.open(shared("webshop/data/items_human_ins.json.gz")) as file:
        goals = [goal for goals in json.load(file).values() for goal in goals if goal["instruction_attributes"]]
    rows = [unstated_report(g["instruction"], g["instruction_options"], g["instruction_attributes"]) for g in goals]
    counts = unstated_summary(rows)
    assert (len(rows), counts["unstated_option"], counts["unstated_attribute"]) == (12_087, 1_211, 768)


def test_the_audit_marks_human_goals_and_no_synthetic_one(small):
    human = shopfloor.load(small, goals="human").audit(range(13))
    assert human.summary["unstated"] == sum(row["stated"] != "yes" for row in human.tasks) > 0
    assert shopfloor.load(small).audit(range(20)).summary["unstated"] == 0
