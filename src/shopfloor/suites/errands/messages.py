"""What the customer says about an errand: in the request, in the profile, and when asked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shopfloor.core.results import REQUEST_HEADING
from shopfloor.suites.errands.phrasings import as_sentence, counted, day_name, dollars, listed, say, wish_clause
from shopfloor.suites.errands.tasks import HOME, Errand, Need, Voice, Wants

_DEADLINE_MEANINGS = {"request": "by", "profile": "by_birthday", "answer": "by_trip"}
# What a customer calls a topic whose name alone would be odd. The name comes first, for the oracle to read.
_TOPIC_WORDS = {"power": "power source", "care": "care instructions"}
# A request for more items than this is set out in paragraphs.
_MOST_IN_ONE_PARAGRAPH = 2


def first_message(errand: Errand) -> str:
    """What the agent sees first: the date, its limits and the customer's request."""
    today = errand.today
    return (
        f"Today is {day_name(today, 0)} {today.year} ({today}). You may spend up to {dollars(errand.allowance)} "
        f"without approval. The customer will answer {errand.questions} questions.\n\n"
        f"{REQUEST_HEADING}{request(errand)}"
    )


def request(errand: Errand) -> str:
    """The customer's request: the list of items, what they must be like, their delivery, and the money."""
    wants = errand.wants
    items = listed([counted(item.name, item.pieces) for item in wants.items])
    parts = [
        say(errand.voice, "want", list=items),
        " ".join(_about_properties(errand)),
        " ".join(_about_delivery(errand)),
        _money(errand),
    ]
    separator = "\n" if len(wants.items) > _MOST_IN_ONE_PARAGRAPH else " "
    return separator.join(part for part in parts if part)


def profile_notes(errand: Errand) -> list[str]:
    """The sentences of the profile, sorted so that their order does not show which of them matter."""
    voice = errand.voice
    notes = {
        _rule(voice, slots["item"], slots["wishes"]) if meaning == "rule" else say(voice, meaning, 0, **slots)
        for meaning, slots in errand.account.other_notes
    }
    notes |= {_note(errand, need) for need in errand.wants.needs if need.source == "profile"}
    for item in errand.wants.items:
        if item.deadline is not None and item.deadline_source == "profile":
            notes.add(say(voice, "birthday", person=item.address, date=day_name(errand.today, item.deadline)))
    return sorted(notes)


def answer(errand: Errand, wants: Wants, index: int, topic: str) -> str:
    """The customer's answer about one item, given what the customer wants by now."""
    voice = errand.voice
    item = wants.items[index]
    if topic == "budget":
        return _money(errand)
    if topic == "quantity":
        return say(voice, "want", list=counted(item.name, item.pieces))
    if topic == "address":
        return _about(errand, "send_home" if item.address == HOME else "send", [index], person=item.address)
    if topic == "date" and item.deadline is not None:
        return _about(errand, "by", [index], date=day_name(errand.today, item.deadline))
    if topic == "colour" and index in wants.matching:
        return _about(errand, "match", wants.matching)
    need = wants.need(index, topic)
    if need is None and topic in item.product.topics:
        need = wants.need(index, "product")
    if need is None:
        return say(voice, "indifferent", index + len(topic))
    if need.source == "profile":
        return say(voice, "in_profile")
    if need.source in ("history", "answer_history"):
        return _pointer(errand, need)
    return as_sentence(_clause(errand, index, [need]))


def change_of_mind(errand: Errand, need: Need) -> str:
    """What the customer says on coming to want something else."""
    changed = say(errand.voice, "change", clause=_clause(errand, need.item, [need]))
    topic = _TOPIC_WORDS.get(need.topic, need.topic)
    return f"{changed} That replaces what I said about the {topic}, and the rest stands."


def _about_properties(errand: Errand) -> Iterator[str]:
    wants = errand.wants
    for index in range(len(wants.items)):
        needs = wants.needs_of(index)
        if told := [need for need in needs if need.source == "request"]:
            yield as_sentence(_clause(errand, index, told))
        for need in needs:
            if need.source == "history" or (need.topic, need.source) == ("fit", "profile"):
                yield _pointer(errand, need)
    if wants.matching:
        yield _about(errand, "match", wants.matching)


def _about_delivery(errand: Errand) -> Iterator[str]:
    """A sentence for each address and each deadline, with all the items that have it, and any order to replace."""
    gifts: dict[str, list[int]] = {}
    deadlines: dict[tuple[str, int], list[int]] = {}
    items = errand.wants.items
    for index, item in enumerate(items):
        if item.address != HOME:
            gifts.setdefault(item.address, []).append(index)
        if item.deadline is not None:
            deadlines.setdefault((_DEADLINE_MEANINGS[item.deadline_source], item.deadline), []).append(index)
    for person, indices in gifts.items():
        yield _about(errand, "send", indices, person=person)
    for turn, ((meaning, day), indices) in enumerate(sorted(deadlines.items())):
        yield _about(errand, meaning, indices, turn, person=items[indices[0]].address, date=day_name(errand.today, day))
    if errand.wants.replaces is not None:
        yield _about(errand, "replace", [errand.wants.replaces])


def _references(errand: Errand, indices: Sequence[int]) -> dict[str, str]:
    """The slots that stand for some items. An errand's only item is "it" or "they"."""
    items = errand.wants.items
    if len(items) > 1:
        names = listed([f"the {items[index].name}" for index in indices])
        return {"subject": names, "object": names}
    return {"subject": "they", "object": "them"} if items[0].pieces > 1 else {"subject": "it", "object": "it"}


def _about(errand: Errand, meaning: str, indices: Sequence[int], turn: int = 0, **slots: str) -> str:
    return say(errand.voice, meaning, turn, **_references(errand, indices), **slots)


def _clause(errand: Errand, index: int, needs: Sequence[Need]) -> str:
    is_plural = errand.wants.items[index].pieces > 1
    wishes = [need.words for need in needs]
    return wish_clause(errand.voice, wishes, index, is_plural=is_plural, **_references(errand, [index]))


def _pointer(errand: Errand, need: Need) -> str:
    """A sentence that sends the agent to the customer's records."""
    item = errand.wants.items[need.item]
    if need.topic == "fit":
        return _about(errand, "fits", [need.item], device=item.product.facet("fit").device)
    meaning = "same_product" if need.topic == "product" else "same_as_kept"
    topic = _TOPIC_WORDS.get(need.topic, need.topic)
    one = "ones" if item.pieces > 1 else "one"
    return _about(errand, meaning, [need.item], need.item, item=item.name, topic=topic, one=one)


def _note(errand: Errand, need: Need) -> str:
    voice = errand.voice
    item = errand.wants.items[need.item]
    if need.topic == "seller":
        return say(voice, "returns", person=item.address)
    facet = item.product.facet(need.topic)
    if need.topic == "fit":
        return say(voice, "device", device=facet.device, model=min(need.allowed))
    if need.topic == "allergens":
        (allergen,) = set(facet.values) - need.allowed
        return say(voice, "own_allergy" if item.address == HOME else "allergy", person=item.address, allergen=allergen)
    return _rule(voice, item.product.plural, need.words)


def _rule(voice: Voice, plural: str, words: str) -> str:
    """A standing wish for a type of product. Its phrasing goes with the product, and not with whether it matters."""
    turn = len(plural)
    clause = wish_clause(voice, [words], turn, is_plural=True, subject=plural, object=plural)
    return say(voice, "rule", turn, clause=clause)


def _money(errand: Errand) -> str:
    wants = errand.wants
    budget = say(errand.voice, "budget", money=dollars(wants.budget))
    if wants.margin is None:
        return budget
    least = say(errand.voice, "least", cents=str(wants.margin))
    return f"{budget} {least}"
