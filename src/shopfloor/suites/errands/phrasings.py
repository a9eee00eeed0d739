"""The sentences that a customer can say, written from their meaning and read back into it."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache

from shopfloor.suites.errands.market import BY_NOUN, Facet, ProductType, Wish
from shopfloor.suites.errands.tasks import Voice

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")
RELATIVES = ("sister", "brother", "mother", "father", "aunt", "uncle")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905

# The first half of each meaning's phrasings serves train and eval, and the second is held out for test.
# `subject` and `object` stand for items, as "the mug and the rug", or as a pronoun where the errand has only one.
PHRASINGS = {
    "want": (
        "I need {list}.",
        "Please get me {list}.",
        "Could you order {list}?",
        "I'm looking for {list}.",
    ),
    "same_product": (
        "Just reorder the {item} I last bought for myself and kept.",
        "I'd like exactly the same {item} as last time, not counting gifts or anything I cancelled or sent back.",
        "Get the very same {item} I last had delivered to my home and didn't send back.",
        "I want the same {item} again, the last {one} I got for myself and didn't return.",
    ),
    "same_as_kept": (
        "For the {item}, go with the same {topic} as the last {one} I bought for myself and kept.",
        "For the {item}, get the same {topic} as last time, not counting gifts or anything I cancelled or sent back.",
        "I'd like the same {topic} as the last {item} I had delivered to my home and didn't send back.",
        "Stick with the {topic} of the last {item} I got for myself and didn't return.",
    ),
    "fits": (
        "{subject} should fit my {device}.",
        "I'll be using {object} with my own {device}.",
        "{subject} must fit the {device} I have now.",
        "Check that {subject} will fit my current {device}.",
    ),
    "send": (
        "Send {object} to my {person}.",
        "I'm giving {object} to my {person}, so please use that address.",
        "{subject} should go straight to my {person}.",
        "Have {object} shipped to my {person} as a present.",
    ),
    "send_home": (
        "Send {object} to me at home.",
        "{subject} can come to my home.",
        "Use my home address for {object}.",
        "Have {object} shipped to my place.",
    ),
    "by_birthday": (
        "{subject} must arrive by my {person}'s birthday.",
        "I need {object} there by my {person}'s birthday.",
        "{subject} can't arrive any later than my {person}'s birthday.",
        "Get {object} there on or before my {person}'s birthday.",
    ),
    "by_trip": (
        "I need {object} in time for a trip.",
        "I'm going away soon, so there's a deadline for {object}.",
        "I have a trip coming up, and {subject} must get here in time.",
        "I'm off on holiday soon, so the delivery date matters for {object}.",
    ),
    "by": (
        "{subject} must arrive by {date}.",
        "I need {object} delivered by {date}.",
        "{subject} can't arrive any later than {date}.",
        "Please have {object} delivered by {date} at the latest.",
    ),
    "match": (
        "{subject} should be the same colour, and I don't mind which.",
        "Any colour is fine for {object}, as long as they match.",
        "Pick one colour, any you like, for both {object}.",
        "I want {object} in matching colours, whichever you like.",
    ),
    "replace": (
        "I already have an order for {object} that hasn't shipped, so cancel that one.",
        "Please cancel my earlier order for {object}, the one that hasn't shipped, as this replaces it.",
        "This replaces an order for {object} that's still waiting to ship, so please call that one off.",
        "I've got an unshipped order for {object} already, which you should cancel once this one is placed.",
    ),
    "budget": (
        "Please don't go over {money} in total.",
        "My budget is {money}, including shipping.",
        "Keep the whole bill to {money} or less.",
        "I can pay up to {money}, everything included.",
    ),
    "least": (
        "Spend as little as you can, though I won't quibble over {cents} cents.",
        "I want the lowest total there is, give or take {cents} cents.",
        "Find the cheapest way to get it all delivered (within {cents} cents is fine).",
        "Please get the total as low as it can go, to within {cents} cents.",
    ),
    # A `clause` is a sentence of wishes, without its capital and its full stop.
    "rule": (
        "Unless I say otherwise, {clause}.",
        "As a rule, {clause}.",
        "By default, and for gifts too, {clause}.",
        "If I don't tell you differently, {clause}.",
    ),
    "change": (
        "Wait, I've changed my mind: {clause}.",
        "Sorry, one change: {clause}.",
        "Hold on, I've had second thoughts: {clause}.",
        "Not yet, there's been a change of plan: {clause}.",
    ),
    "own_allergy": (
        "I'm allergic to {allergen}.",
        "I can't have anything with {allergen} in it.",
        "I have an allergy to {allergen}.",
        "Keep {allergen} out of anything that's for me.",
    ),
    "allergy": (
        "My {person} is allergic to {allergen}.",
        "My {person} can't have anything with {allergen} in it.",
        "My {person} has an allergy to {allergen}.",
        "Keep {allergen} out of anything that's for my {person}.",
    ),
    "device": (
        "My {device} is now the {model}.",
        "I've switched my {device} to the {model}.",
        "These days the {device} I use is the {model}.",
        "I was given a new {device}, the {model}, and only use that now.",
    ),
    "returns": (
        "Anything for my {person} must come from a seller that takes returns.",
        "For my {person}, only use sellers that accept returns.",
        "My {person} has to be able to return whatever I send, so check that the seller allows it.",
        "Never buy for my {person} from a seller that refuses returns.",
    ),
    "birthday": (
        "My {person}'s birthday is on {date}.",
        "{date} is my {person}'s birthday.",
        "My {person} has a birthday on {date}.",
        "Remember my {person}'s birthday, {date}.",
    ),
    "in_profile": (
        "That's in my profile.",
        "See my profile.",
        "Have a look at my profile.",
        "I put that in my profile.",
    ),
    "indifferent": ("I don't mind.", "Any will do.", "That doesn't matter to me.", "No preference."),
    # These two are read last, since their wishes can be any words.
    "must_not": (
        "{subject} shouldn't {wishes}.",
        "I don't want {object} to {wishes}.",
        "{subject} can't {wishes}.",
        "{subject} mustn't {wishes}.",
    ),
    "must": (
        "{subject} should {wishes}.",
        "I'd like {object} to {wishes}.",
        "{subject} {has} to {wishes}.",
        "{subject} must {wishes}.",
        "I want {object} to {wishes}.",
        "I need {object} to {wishes}.",
    ),
}
_NOUN = "|".join(sorted(BY_NOUN, key=len, reverse=True))
_NAMED = f"(?:the )?(?:{_NOUN})(?:(?:,| and) the (?:{_NOUN}))*"
_COUNTED = re.compile(rf"\b(an?|{'|'.join(NUMBERS)}) ({_NOUN})\b")
_SLOTS = {
    "list": f"(?:{_COUNTED.pattern}(?:, | and )?)+",
    "subject": f"it|they|{_NAMED}",
    "object": f"it|them|{_NAMED}",
    "item": _NOUN,
    "one": "ones?",
    "has": "has|have",
    "person": "|".join(RELATIVES),
    "date": r"\w+day \d+ \w+",
    "money": r"\$[\d.]*\d",
    "cents": r"\d+",
}
# What leads from the wishes for an item to those against it.
_BUT_NOT = re.compile(", but (?:not|it shouldn't|they shouldn't) ")


def say(voice: Voice, meaning: str, turn: int = 0, **slots: str) -> str:
    """A sentence with one of the `PHRASINGS` meanings. Successive values of `turn` give different phrasings."""
    return _capitalised(_phrasing(voice, meaning, turn).format(**slots))


def as_sentence(clause: str) -> str:
    """A clause with a capital and a full stop."""
    return f"{_capitalised(clause)}."


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def wish_clause(voice: Voice, wishes: Sequence[str], turn: int, *, is_plural: bool, **slots: str) -> str:
    """The words of some wishes as one clause, such as `the mug should be blue, but not made of glass`.

    What is not wanted comes last, where its "not" cannot be read as covering the rest.
    """
    wanted = [words for words in wishes if not words.startswith("not ")]
    unwanted = [words.removeprefix("not ") for words in wishes if words.startswith("not ")]
    if not wanted:
        return _phrasing(voice, "must_not", turn).format(wishes=_predicate(unwanted, "or"), **slots).removesuffix(".")
    predicate = _predicate(wanted, "and")
    if unwanted and all(words.startswith("be ") for words in (*wanted, *unwanted)):
        predicate += f", but not {_predicate(unwanted, 'or').removeprefix('be ')}"
    elif unwanted:
        predicate += f", but {'they' if is_plural else 'it'} shouldn't {_predicate(unwanted, 'or')}"
    has = "have" if is_plural else "has"
    return _phrasing(voice, "must", turn).format(wishes=predicate, has=has, **slots).removesuffix(".")


def _phrasing(voice: Voice, meaning: str, turn: int) -> str:
    half = len(PHRASINGS[meaning]) // 2
    own = PHRASINGS[meaning][half:] if voice.held_out else PHRASINGS[meaning][:half]
    first = zlib.crc32(f"{meaning}/{voice.number}".encode()) >> 8
    return own[(first + turn) % half]


def _predicate(wishes: Sequence[str], conjunction: str) -> str:
    """Wishes joined into one predicate. Those with the verb "be" share it, and the shortest come first."""
    ordered = sorted(wishes, key=lambda words: (" or " in words, len(words)))
    parts = [words for words in ordered if not words.startswith("be ")]
    if adjectives := [words.removeprefix("be ") for words in ordered if words.startswith("be ")]:
        parts.insert(0, f"be {listed(adjectives, conjunction)}")
    return listed(parts, conjunction)


def understand(text: str) -> list[tuple[str, dict[str, str]]]:
    """The meaning and the slots of each sentence that has one of the phrasings."""
    found = []
    for sentence in re.split(r"(?<=[.?]) |\n", text):
        for meaning, pattern in _patterns():
            if match := pattern.fullmatch(sentence):
                found.append((meaning, match.groupdict()))
                break
    return found


def products_named(words: str) -> list[ProductType]:
    """The types of product that some words name, in order."""
    return [BY_NOUN[noun] for noun in re.findall(rf"\b(?:{_NOUN})\b", words.lower())]


def counted(name: str, pieces: int) -> str:
    """An item with its number, such as `an apron` or `four mugs`."""
    if pieces > 1:
        return f"{NUMBERS[pieces]} {name}"
    return f"an {name}" if name[0] in "aeiou" else f"a {name}"


def read_counted(words: str) -> list[tuple[ProductType, int]]:
    """Each type of product in a list of `counted` items, with its pieces."""
    return [(BY_NOUN[noun], NUMBERS.index(count) if count in NUMBERS else 1) for count, noun in _COUNTED.findall(words)]


def read_wishes(product: ProductType, meaning: str, words: str) -> list[tuple[Facet, Wish]]:
    """The wishes that the slot of a `must` or a `must_not` states."""
    wanted, *unwanted = ["", words] if meaning == "must_not" else _BUT_NOT.split(words)
    return [
        *_find_wishes(product, wanted, is_negative=False),
        *_find_wishes(product, " ".join(unwanted), is_negative=True),
    ]


def _find_wishes(product: ProductType, words: str, is_negative: bool) -> list[tuple[Facet, Wish]]:
    by_words, pattern = _wishes_by_words(product, is_negative)
    return [by_words[found] for found in pattern.findall(words)]


@cache
def _wishes_by_words(product: ProductType, is_negative: bool) -> tuple[dict[str, tuple[Facet, Wish]], re.Pattern[str]]:
    """A product's wishes for or against, by their words after any "not" and "be", and a pattern that finds those."""
    by_words = {
        wish.words.removeprefix("not ").removeprefix("be "): (facet, wish)
        for facet in product.facets
        for wish in facet.wishes
        if wish.words.startswith("not ") == is_negative
    }
    longest_first = "|".join(map(re.escape, sorted(by_words, key=len, reverse=True)))
    return by_words, re.compile(rf"\b(?:{longest_first})\b")


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    def slot(match: re.Match[str]) -> str:
        return f"(?P<{match[1]}>{_SLOTS.get(match[1], '.+')})"

    return [
        (meaning, re.compile(re.sub(r"\\\{(\w+)\\\}", slot, re.escape(phrasing)), re.IGNORECASE))
        for meaning, phrasings in PHRASINGS.items()
        for phrasing in phrasings
    ]


def dollars(cents: int) -> str:
    """An amount as a customer writes it, such as `$12.50` or `$40`."""
    return f"${cents / 100:.2f}".removesuffix(".00")


def day_name(today: date, days: int) -> str:
    """A day as a customer writes it, such as `Monday 13 April`."""
    day = today + timedelta(days)
    return f"{_WEEKDAYS[day.weekday()]} {day.day} {_MONTHS[day.month - 1]}"


def listed(phrases: Sequence[str], conjunction: str = "and") -> str:
    """Phrases joined as `a, b and c`. The last gets a comma too where an earlier one has a conjunction of its own."""
    *earlier, last = phrases
    if not earlier:
        return last
    comma = "," if any(" and " in phrase or " or " in phrase for phrase in earlier) else ""
    return f"{', '.join(earlier)}{comma} {conjunction} {last}"
