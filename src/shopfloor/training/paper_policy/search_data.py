"""The queries that people typed, from the authors' `goal_query_map.json`, and those that training may see."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from shopfloor.errors import DataError
from shopfloor.storage.json_lines import decode_json
from shopfloor.storage.text import read_text
from shopfloor.suites.classic.held_out import held_out_split, instruction_digest

_REMEDY = "Give baseline_models/data/goal_query_map.json, from the repository princeton-nlp/WebShop."


class SearchExample(NamedTuple):
    """An instruction, and one query that was written for it."""

    instruction: str
    query: str


def people_queries(path: str | os.PathLike[str]) -> list[SearchExample]:
    """Every query of a JSON object that maps instructions to lists of queries. It includes those of test goals."""
    text = read_text(Path(path).expanduser())
    try:
        by_instruction = decode_json(text.encode(), dict[str, list[str]])
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise DataError(f"{path} does not map instructions to lists of queries ({error}). {_REMEDY}") from error
    examples = [
        SearchExample(instruction, query)
        for instruction, queries in by_instruction.items()
        for query in queries
        if instruction.strip() and query.strip()
    ]
    if not examples:
        raise DataError(f"{path} holds no query. {_REMEDY}")
    return examples


def for_training(examples: Iterable[SearchExample], held_out: Iterable[str] = ()) -> list[SearchExample]:
    """The examples but those of WebShop's test and eval goals, on any pack, and of the instructions `held_out`.

    `held_out` is for the test and eval tasks of the shop that is trained on, whose splits may be others.
    """
    digests = set(map(instruction_digest, held_out))
    return [
        example
        for example in examples
        if held_out_split(example.instruction) is None and instruction_digest(example.instruction) not in digests
    ]
