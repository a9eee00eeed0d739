"""WebShop's human test and eval goals, recognised by their instructions.

Their indices follow from the order of the full catalogue. The authors' files of people's queries and episodes name
goals only by their text, so digests of those 1,500 instructions tell them apart whichever pack a user has.
"""

from __future__ import annotations

import hashlib
import json
from functools import cache
from importlib.resources import files

from shopfloor.storage.unicode import well_formed

PRICE_CLAUSE = ", and price lower than"
_DIGEST_CHARACTERS = 10


def without_case_or_quotes(text: str) -> str:
    """A text as the paper's models read it: in lower case, trimmed, and without quotation marks."""
    return text.lower().replace('"', "").replace("'", "").strip()


def clean_instruction(instruction: str) -> str:
    """An instruction as the paper's search model reads it: in lower case, without quotation marks or a price limit."""
    return without_case_or_quotes(instruction).partition(PRICE_CLAUSE)[0]


def instruction_digest(instruction: str) -> str:
    """A short name of an instruction. Case, spacing, quotation marks, a last full stop and the price do not count."""
    text = " ".join(clean_instruction(instruction).split()).strip(". ")
    return hashlib.sha256(well_formed(text).encode()).hexdigest()[:_DIGEST_CHARACTERS]


def held_out_split(instruction: str) -> str | None:
    """`test` or `eval` if a goal of that split of the full catalogue has this instruction, and otherwise None.

    Some instructions belong to several goals. Test then goes before eval, and both before train.
    """
    digest = instruction_digest(instruction)
    return next((split for split, digests in _digests().items() if digest in digests), None)


@cache
def _digests() -> dict[str, frozenset[str]]:
    stored = json.loads(files("shopfloor.suites.classic").joinpath("held_out.json").read_bytes())
    return {split: frozenset(stored[split].split()) for split in ("test", "eval")}
