"""Instructions in plain English. Each says every requirement of its task, and nothing more."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence

from shopfloor.data.money import money
from shopfloor.data.product import BRAND, FEATURES, TAGS, Product
from shopfloor.suites.classic.own.goals import NO, YES, Want, ends_with, name_in

_OPENINGS = ("I'm looking for {}.", "I need {}.", "Please find me {}.", "I'd like to buy {}.")
_FOLLOW_UPS = ("Find me something{}.", "I need something{}.", "I want something{}.")
_LIMITS = ("My budget is {}.", "I can spend up to {}.", "I don't want to pay more than {}.")
# By the first word of a fact's name: what follows the product, in this order.
_PHRASES = {
    BRAND: "from {}",
    **dict.fromkeys(["color", "colour"], "in {}"),
    "size": "in size {}",
    "condition": "in {} condition",
    **dict.fromkeys(["material", "fabric"], "made with {}"),
    **dict.fromkeys(["activity", "occasion"], "suitable for {use}"),
    "style": "in {a} style",
    **{
        noun: f"with {{a}} {noun}"
        for noun in ("pattern", "finish", "strap", "fit", "closure", "flavor", "flavour", "scent")
    },
    TAGS: 'tagged "{}"',
}
_PLURAL = re.compile(r"[^su']s$|wear$|ware$", re.IGNORECASE)
_LETTER_SIZE = re.compile(r"\d?x*[sml](?:/\d?x*[sml])?")
_VOWEL_SOUND = re.compile(r"(?!uni|us[eb]|uti|eu|one)[aeiou]", re.IGNORECASE)


def is_known(name: str) -> bool:
    """Whether there is a natural way to ask for a fact of this name."""
    return _sort(Want(name, "")) in (FEATURES, *_PHRASES)


def describing(target: Product, wants: Sequence[Want], rng: random.Random) -> str:
    kind, phrases, sentences = target.category, _after_product(wants), _sentences(wants)
    if not _PLURAL.search(kind) and ends_with(name_in(target.title), kind):
        return " ".join([rng.choice(_OPENINGS).format(_with_article(_lower(kind)) + phrases), *sentences])
    first = f"I'm shopping for {_lower(kind)}." if _PLURAL.search(kind) else f"I'm browsing the {kind} category."
    second = [rng.choice(_FOLLOW_UPS).format(phrases)] if phrases else [] if sentences else ["Pick anything for me."]
    return " ".join([first, *second, *sentences])


def naming(target: Product, wants: Sequence[Want], rng: random.Random, *, with_id: bool) -> str:
    article = "" if target.title.lower().startswith("the ") else "the "
    name = f'{article}"{target.title}"' + (f" (item {target.asin})" if with_id else "")
    return " ".join([rng.choice(_OPENINGS).format(name + _after_product(wants)), *_sentences(wants)])


def limiting(max_cents: int, currency: str, form: int) -> str:
    return _LIMITS[form % len(_LIMITS)].format(money(max_cents, currency, short=True))


def _sort(want: Want) -> str:
    """Shops add a family of products to a name, as in `style bags`. But a `strap color` is no strap."""
    word, _, rest = want.name.partition(" ")
    return word if _PLURAL.search(rest) and not want.is_option else want.name


def _after_product(wants: Sequence[Want]) -> str:
    """Such as ` from Acme, in blue, size XL, with the logo`."""
    phrases = [
        form.format(said, a=_with_article(said), use=said if said.endswith("ing") else f"{said} use")
        for sort, form in _PHRASES.items()
        for want in wants
        if _sort(want) == sort and (said := _said(want)) not in (YES, NO)
    ]
    phrases += [f"{'with' if value == YES else 'without'} the {name}" for name, value, _ in wants if value in (YES, NO)]
    text = ""
    for before, phrase in zip(["", *phrases], phrases, strict=False):
        if before.startswith("with ") and phrase.startswith("with "):
            text += f" and {phrase.removeprefix('with ')}"
        elif before.startswith("in ") and phrase.startswith("in size "):
            text += f", {phrase.removeprefix('in ')}"
        else:
            text += f", {phrase}" if before else f" {phrase}"
    return text


def _sentences(wants: Sequence[Want]) -> list[str]:
    """For what no phrase says."""
    left = [want for want in wants if _sort(want) not in _PHRASES and want.value not in (YES, NO)]
    features = [_said(want) for want in left if _sort(want) == FEATURES]
    others = [f"The {want.name} should be {_said(want)}." for want in left if _sort(want) != FEATURES]
    return others + [f"Must-have: {feature}." for feature in features]


def _said(want: Want) -> str:
    value = want.value.replace(" | ", "/")
    if want.name == BRAND:
        return value
    return value.upper() if want.name == "size" and _LETTER_SIZE.fullmatch(value) else _lower(value)


def _lower(text: str) -> str:
    """In lower case, but for words such as `USB` and `iPhone`."""
    return " ".join(word.lower() if word.istitle() else word for word in text.split())


def _with_article(words: str) -> str:
    return f"{'an' if _VOWEL_SOUND.match(words) else 'a'} {words}"
