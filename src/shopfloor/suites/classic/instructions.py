"""The sentences of a generated task. What has no natural wording here is never asked for."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence

from shopfloor.data.money import money
from shopfloor.data.product import BRAND, FEATURES, Product
from shopfloor.storefront.scales import BED_SIZES, hues, read_size
from shopfloor.suites.classic.own_goals import NO, YES, Want, is_wordy
from shopfloor.suites.classic.product_words import COLOR, PROPERTIES, SIZE, has_words

_OPENINGS = ("I'm looking for {}.", "I need {}.", "Please find me {}.", "I'd like to buy {}.")
_BUDGETS = ("My budget is {}.", "I can spend up to {}.", "I don't want to pay more than {}.")
_CHEAPEST = (
    "I'm looking for the cheapest {} that you have.",
    "Please find me your lowest-priced {}.",
    "I'd like to buy the least expensive {}.",
)
_DEAREST = (
    "I have a gift card for {limit}. Find me the most expensive {kind} that it covers.",
    "I'd like the highest-priced {kind} that I can get for {limit} or less.",
)
_LARGEST = (
    "Any will do, as long as I get the largest size that you have in stock.",
    "Whichever you pick, it has to be the biggest size that is in stock in the shop.",
)
_SECOND_CHOICES = (
    "My first choice is {first}. If you don't have that in stock, I'll take {second}.",
    "I'd prefer {first}, but {second} will do if that isn't available.",
    "Get {second} only if you are out of {first}, which is what I really want.",
)
_OTHER_BRANDS = ("Any brand but {} is fine.", "I don't want anything from {}.")
# By a property's plain label: what follows the product, in this order.
_PHRASES = {
    BRAND: "from {}",
    COLOR: "in {}",
    SIZE: "in {}",
    "condition": "in {} condition",
    "quantity": "in a quantity of {}",
    **dict.fromkeys(["material", "fabric"], "made of {}"),
    **dict.fromkeys(["activity", "occasion"], "suitable for {use}"),
    "style": "in {a} style",
    **{
        noun: f"with {{a}} {noun}"
        for noun in ("pattern", "design", "finish", "strap", "fit", "closure", "flavor", "scent")
    },
}
_MEASURES = ("length", "width", "weight")
# Values that state nothing.
_FILLERS = re.compile(
    r"(?:one|free|single)[ -]?size.*|os(?:f[am])?|o \| s|n ?[/|] ?a|none|no .*|default.*|standard|regular|normal|"
    r"other.*|all|any|custom.*|assorted|mixed|various|random.*|multi.*|colou?rful|as (?:shown|pic).*|unknown|generic|"
    r"unbranded|my store.*|(?:please )?(?:choose|select).*|new",
    re.IGNORECASE,
)
# A few words, with no digits or code in them.
_PHRASE = re.compile(r"[^\W\d_]+(?:[ '’&-]+[^\W\d_]+){0,3}")
# A value such as `with detachable sleeves` is no name of a style or a colour.
_BEGINS_A_CLAUSE = re.compile(r"(?:with|without|for|in) ", re.IGNORECASE)
_MEASURE = re.compile(r"\d[\d.,]* ?(?:[a-z]{1,6}|[\"”'])")
_DIMENSIONS = re.compile(r"(?:[\d.]+ ?(?:[a-z]{2,6}|[\"”'])? ?[x×-] ?){1,2}[\d.]+ ?(?:[a-z]{1,6}|[\"”'])?")
_QUOTABLE = re.compile(r"[\w '&|.+-]{3,32}")
_PLURAL = re.compile(r"[^su'’]s$(?<!tennis)(?<!sis)(?<!canvas)", re.IGNORECASE)
_UNCOUNTED = re.compile(
    r"(?:wear|ware|[a-z]{3}ing|jewel+e?ry|furniture|equipment|gear|decor|art|food|meat|honey|rice|tea|coffee|oil|powder|"
    r"juice|wire|paper|yarn|hair|salt|sugar|flour|butter|water|incense|paste)$(?<!earring)(?<!keyring)(?<!painting)",
    re.IGNORECASE,
)
# Merchants write `Track Pant`, and shoppers do not.
_PAIRS = (
    *("pant", "trouser", "short", "jean", "legging", "jogger", "chino", "shoe", "boot", "sandal", "sneaker", "sock"),
    *("glove", "mitt", "mitten", "earring", "goggle", "ski", "binding", "pajama", "pyjama"),
    *("brief", "loafer", "oxford", "slipper", "heel", "pedal"),
)
_LETTER_SIZE = re.compile(r"\b(?:\d?x*[sml]|\dx|us|uk|eu)\b")
_NATIONAL_SIZE = re.compile(r"(german|italian|french|european|japanese) (.+)")
_VOWEL_SOUND = re.compile(r"(?!uni|us[eb]|uti|eu|one|u-)[aeiou]", re.IGNORECASE)


def is_phrase(text: str) -> bool:
    """Whether a text is a few plain words, unlike `YGroup_x`, `sale-2021` or `m`."""
    return bool(_PHRASE.fullmatch(text)) and is_wordy(text)


def is_plural(noun: str) -> bool:
    """Whether an English noun looks plural."""
    return bool(_PLURAL.search(noun))


def is_sayable(want: Want) -> bool:
    """Whether a shopper has words for a want, under its plain label, that would suit any product."""
    if _FILLERS.fullmatch(want.value):
        return False
    if want.value.lower() in (YES, NO):
        return want.is_option and is_phrase(want.name) and len(want.name.split()) <= 2
    if want.name == BRAND:
        return bool(_QUOTABLE.fullmatch(want.value)) and "_" not in want.value
    if want.name == SIZE:
        is_short = len(want.value.split()) <= 2 and bool(re.fullmatch(r"[\w .\"”'-]+", want.value))
        is_ordered = is_short and read_size(want.value) is not None
        return want.is_option and (is_ordered or bool(_DIMENSIONS.fullmatch(want.value)))
    if want.name == "quantity":
        return want.is_option and want.value.isdigit()
    if want.name in _MEASURES:
        return want.is_option and bool(_MEASURE.fullmatch(want.value))
    if want.name != FEATURES and _BEGINS_A_CLAUSE.match(want.value):
        return False
    # Such as `lid color`.
    part, _, last_word = want.name.rpartition(" ")
    is_of_a_part = want.is_option and last_word in PROPERTIES and is_phrase(part) and " " not in part
    return is_phrase(want.value) and (want.name in (*_PHRASES, FEATURES) or is_of_a_part)


def is_quotable(want: Want) -> bool:
    """Whether an option can be asked of a named product by quoting its value alone."""
    is_telling = is_wordy(want.value) and want.value not in (YES, NO) and not _FILLERS.fullmatch(want.value)
    return is_telling and bool(_QUOTABLE.fullmatch(want.value))


def describing(kind: str, wants: Sequence[Want], rng: random.Random) -> str:
    """A request for any product of a kind."""
    return _request(rng.choice(_OPENINGS), _some(_kind_in_words(kind)), wants)


def from_range(category: str, wants: Sequence[Want], rng: random.Random) -> str:
    """A request for any product of a category, whose name is quoted since it is not English."""
    return _request(rng.choice(_OPENINGS), f'something in your "{category}" range', wants)


def naming(target: Product, wants: Sequence[Want], rng: random.Random, *, with_id: bool) -> str:
    """A request for the product of one title."""
    article = "" if target.title.lower().startswith(("the ", "a ", "an ")) else "the "
    name = f'{article}"{target.title}"' + (f" (item {target.asin})" if with_id else "")
    return _request(rng.choice(_OPENINGS), name, wants)


def cheapest(kind: str, wants: Sequence[Want], rng: random.Random) -> str:
    """A request for the cheapest product of a kind."""
    return _request(rng.choice(_CHEAPEST[1:] if wants else _CHEAPEST), _kind_in_words(kind), wants)


def dearest(kind: str, max_cents: int, currency: str, rng: random.Random) -> str:
    """A request for the most expensive product of a kind that a budget allows."""
    return rng.choice(_DEAREST).format(kind=_kind_in_words(kind), limit=money(max_cents, currency, short=True))


def largest_size(rng: random.Random) -> str:
    """The sentence that asks for the largest size of any product that fits."""
    return rng.choice(_LARGEST)


def second_choice(first: Want, second: Want, rng: random.Random) -> str:
    """The sentences that ask for one size or colour, or else for another."""
    return rng.choice(_SECOND_CHOICES).format(first=_said(first), second=_said(second))


def other_brand(brand: str, rng: random.Random) -> str:
    """The sentence that rules a brand out."""
    return rng.choice(_OTHER_BRANDS).format(_said(Want(BRAND, brand)))


def budget(max_cents: int, currency: str, rng: random.Random) -> str:
    """The sentence that gives the price limit."""
    return rng.choice(_BUDGETS).format(money(max_cents, currency, short=True))


def _request(opening: str, product: str, wants: Sequence[Want]) -> str:
    sayable = [want for want in wants if is_sayable(want)]
    sentences = [opening.format(product + _after_product(sayable))]
    for want in sayable:
        if want.name == FEATURES:
            sentences.append(f"One must-have: {_said(want)}.")
        elif want.name not in _PHRASES and want.value not in (YES, NO):
            sentences.append(f"The {want.name} should be {_said(want)}.")
    if quoted := [f'"{_said(want, is_quoted=True)}"' for want in wants if want not in sayable]:
        sentences.append(f"I want the {' and '.join(quoted)} option{'s' if len(quoted) > 1 else ''}.")
    return " ".join(sentences)


def _after_product(wants: Sequence[Want]) -> str:
    """Such as ` from Acme, in blue, size XL, with the logo`."""
    valued = [want for want in wants if want.value not in (YES, NO)]
    phrases = [_phrase(want) for name in _PHRASES for want in valued if want.name == name]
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


def _phrase(want: Want) -> str:
    said = _said(want)
    # The phrase supplies the noun of a value such as `slim fit`.
    if want.name not in (BRAND, SIZE, COLOR):
        said = said.removesuffix(f" {want.name}")
    use = said if said.endswith("ing") or want.name == "occasion" else f"{said} use"
    return _PHRASES[want.name].format(said, a=_with_article(said), use=use)


def _said(want: Want, *, is_quoted: bool = False) -> str:
    value = want.value.replace(" | ", "/")
    if is_quoted:
        return value
    if want.name == BRAND:
        return value.removesuffix(".")
    if want.name == SIZE:
        size = _LETTER_SIZE.sub(lambda letters: letters[0].upper(), value.replace("size-", "size "))
        size = re.sub(r"(?<=x) (?=small|large)", "-", size)
        if has_words(size, SIZE):
            return size
        if national := _NATIONAL_SIZE.fullmatch(size):
            return f"{national[1].title()} size {national[2]}"
        return f"{size} size" if value in BED_SIZES else f"size {size}"
    # Shopify writes the values of its standard facts as handles, such as `sterling-silver`.
    said = _lower(value.replace("-", " ") if value.islower() and not want.is_option else value)
    return f'the color "{said}"' if want.name == COLOR and not hues(said) else said


def _lower(text: str) -> str:
    """In lower case, but for words such as `USB` and `iPhone`."""
    return " ".join(word if _keeps_its_case(word) else word.lower() for word in text.split())


def _keeps_its_case(word: str) -> bool:
    if word.isupper():
        return len(word) <= 3
    return any(part[1:] != part[1:].lower() for part in word.split("-"))


def _kind_in_words(kind: str) -> str:
    return _lower(f"{kind}s" if kind.lower().split()[-1] in _PAIRS else kind)


def _some(kind: str) -> str:
    if is_plural(kind):
        return kind
    return f"some {kind}" if _UNCOUNTED.search(kind) else _with_article(kind)


def _with_article(words: str) -> str:
    return f"{'an' if _VOWEL_SOUND.match(words) else 'a'} {words}"
