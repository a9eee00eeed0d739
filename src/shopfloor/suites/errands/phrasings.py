"""The sentences that a customer can say, written from their meaning and read back into it."""

from __future__ import annotations

import re
import zlib
from datetime import date, timedelta
from functools import cache

from shopfloor.suites.errands.market import BY_NOUN
from shopfloor.suites.errands.tasks import Voice

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")
RELATIVES = ("sister", "brother", "mother", "father", "aunt", "uncle")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905

# The first two phrasings of each meaning serve train and eval, and the last two are held out for test.
PHRASINGS = {
    "want": (
        "I need {count} {item}.",
        "Please get {count} {item}.",
        "Could you order {count} {item}?",
        "I am after {count} {item}.",
    ),
    "same_product": (
        "The {item} must be the very product that I last had sent to my home and kept.",
        "For the {item}, repeat the latest such purchase that came to my home and that I did not send back.",
        "Get exactly the same {item} as last time, counting only what was delivered to my home and not returned.",
        "I want the identical {item} again: my most recent purchase of that kind that reached my home and stayed.",
    ),
    "same_as_kept": (
        "The {item} must have the same {topic} as the last that I had sent to my home and kept.",
        "For the {item}, copy the {topic} of the latest that came to my home and that I did not send back.",
        "Get the {item} in the same {topic} as last time, counting only what came to my home and was not returned.",
        "In {topic}, the {item} should equal my most recent purchase of that kind that reached my home and stayed.",
    ),
    "fits": (
        "The {item} must fit my {device}.",
        "I will use the {item} with my own {device}.",
        "The {item} should be right for the {device} that I have now.",
        "Make sure that my current {device} takes the {item}.",
    ),
    "send": (
        "Send the {item} to my {person}.",
        "The {item} will be a gift, to be delivered to my {person}.",
        "My {person} is to get the {item}, so use that address.",
        "Have the {item} shipped straight to my {person} as a present.",
    ),
    "send_home": (
        "Send the {item} to me at home.",
        "The {item} should come to my home.",
        "My home address is right for the {item}.",
        "Have the {item} shipped to my own home.",
    ),
    "by_birthday": (
        "The {item} must arrive by my {person}'s birthday.",
        "My {person}'s birthday is the last day for the {item} to come.",
        "The {item} cannot come later than my {person}'s birthday.",
        "Get the {item} there on or before my {person}'s birthday.",
    ),
    "by_trip": (
        "The {item} must arrive in time for a trip.",
        "There is a deadline for the {item}, because of a trip.",
        "The {item} cannot come too late for a journey that is planned.",
        "A journey is coming up, and the {item} must be there in time for it.",
    ),
    "by": (
        "The {item} must arrive by {date}.",
        "{date} is the last day for the {item} to come.",
        "The {item} cannot come later than {date}.",
        "Get the {item} there on or before {date}.",
    ),
    "match": (
        "The {item} and the {other} must have the same colour, whichever it is.",
        "Any colour will do for the {item}, as long as it is also the colour of the {other}.",
        "Pick one colour, any you like, for both the {item} and the {other}.",
        "I want the {item} to match the {other} in basic colour, and I do not care which.",
    ),
    "replace": (
        "The {item} will replace an order of mine that has not shipped yet, so cancel that one.",
        "Cancel my earlier, unshipped order for the {item}, as this takes its place.",
        "I have an unshipped order for the {item} already, which this one replaces, so call it off.",
        "Drop my open order for the {item} in favour of the new one.",
    ),
    "budget": (
        "The total must not be over {money}.",
        "My budget is {money}, with shipping.",
        "Keep the whole bill to {money} or less.",
        "I can pay up to {money}, everything included.",
    ),
    "least": (
        "Spend as little as you can, to within {money}.",
        "I want the lowest total there is, give or take {money}.",
        "Find the cheapest way to get it all delivered: I will overlook {money} at most.",
        "Do not pay more than {money} above the lowest possible total.",
    ),
    "rule": (
        "Unless I say otherwise, {item} must be {wishes}.",
        "By default, only buy {item} that are {wishes}.",
        "My default for {item}, gifts included: they have to be {wishes}.",
        "If I do not tell you differently, choose {item} that are {wishes}.",
    ),
    "own_allergy": (
        "I am allergic to {allergen}.",
        "Nothing for me may contain {allergen}.",
        "I have an allergy to {allergen}.",
        "Keep {allergen} out of anything that is for me.",
    ),
    "allergy": (
        "My {person} is allergic to {allergen}.",
        "Nothing for my {person} may contain {allergen}.",
        "My {person} has an allergy to {allergen}.",
        "Keep {allergen} out of anything that is for my {person}.",
    ),
    "device": (
        "My {device} is now the {model}.",
        "I have switched my {device} to the {model}.",
        "These days the {device} that I use is the {model}.",
        "I was given a new {device}, the {model}, and use only that.",
    ),
    "returns": (
        "Anything for my {person} must come from a seller that takes returns.",
        "For my {person}, only use sellers that accept returns.",
        "My {person} has to be able to return whatever I send to its seller.",
        "Never buy for my {person} from a seller that refuses returns.",
    ),
    "birthday": (
        "My {person}'s birthday is on {date}.",
        "{date} is my {person}'s birthday.",
        "My {person} has a birthday on {date}.",
        "Remember my {person}'s birthday, {date}.",
    ),
    "change": (
        "Wait, I have changed my mind: the {item} must be {wishes} instead.",
        "Sorry, one change: make the {item} {wishes} instead.",
        "Hold on, on second thoughts I want the {item} {wishes} instead.",
        "Not yet, as I now need the {item} to be {wishes} instead.",
    ),
    "in_profile": ("That is in my profile.", "See my profile.", "My profile says.", "I wrote that in my profile."),
    "indifferent": ("I don't mind.", "Any will do.", "That does not matter to me.", "No preference."),
    "must": (
        "The {item} must be {wishes}.",
        "I want the {item} to be {wishes}.",
        "The {item} should be {wishes}.",
        "It matters that the {item} be {wishes}.",
    ),
}
_NOUN = "|".join(BY_NOUN)
_SLOTS = {
    "item": _NOUN,
    "other": _NOUN,
    "count": "|".join(NUMBERS),
    "person": "|".join(RELATIVES),
    "date": r"\w+day \d+ \w+",
    "money": r"\$[\d.]*\d",
}


def say(voice: Voice, meaning: str, **slots: str) -> str:
    """A sentence with one of the `PHRASINGS` meanings. A voice always words it the same way for the same item."""
    checksum = zlib.crc32(f"{voice.number}/{meaning}/{slots.get('item')}".encode())
    phrasings = PHRASINGS[meaning][2:] if voice.held_out else PHRASINGS[meaning][:2]
    return phrasings[(checksum >> 8) & 1].format(**slots)


def understand(text: str) -> list[tuple[str, dict[str, str]]]:
    """The meaning and the slots of each sentence that has one of the phrasings."""
    found = []
    for sentence in re.split(r"(?<=[.?]) |\n", text):
        for meaning, pattern in _patterns():
            if match := pattern.fullmatch(sentence):
                found.append((meaning, match.groupdict()))
                break
    return found


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    def slot(match: re.Match[str]) -> str:
        return f"(?P<{match[1]}>{_SLOTS.get(match[1], '.+')})"

    return [
        (meaning, re.compile(re.sub(r"\\\{(\w+)\\\}", slot, re.escape(phrasing))))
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


def listed(phrases: list[str]) -> str:
    """Phrases joined as `a, b, and c`."""
    return phrases[0] if len(phrases) == 1 else f"{', '.join(phrases[:-1])}, and {phrases[-1]}"
