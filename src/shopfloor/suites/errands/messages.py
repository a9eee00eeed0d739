"""What the customer says about an errand: in the request, in the profile, and when asked."""

from __future__ import annotations

from collections.abc import Iterator

from shopfloor.suites.errands.phrasings import NUMBERS, day_name, dollars, listed, say
from shopfloor.suites.errands.tasks import HOME, Errand, Need, WantedItem, Wants


def first_message(errand: Errand) -> str:
    """What the agent sees first: the date, its limits and the customer's request."""
    today = errand.today
    return (
        f"Today is {day_name(today, 0)} {today.year} ({today}). You may spend up to {dollars(errand.allowance)} "
        f"without approval. The customer will answer {errand.questions} questions.\n\n"
        f"The customer writes:\n{request(errand)}"
    )


def request(errand: Errand) -> str:
    """The customer's request: a paragraph for each item, and one for the whole order."""
    wants = errand.wants
    paragraphs = [" ".join(_about_item(errand, index)) for index in range(len(wants.items))]
    closing = [_matching(errand)] if wants.matching else []
    return "\n".join([*paragraphs, " ".join([*closing, _money(errand)])])


def profile_notes(errand: Errand) -> list[str]:
    """The sentences of the profile, sorted so that their order does not show which of them matter."""
    voice = errand.voice
    notes = {say(voice, meaning, **slots) for meaning, slots in errand.account.other_notes}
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
        return say(voice, "want", count=NUMBERS[item.pieces], item=item.name)
    if topic == "address":
        return say(voice, "send_home" if item.address == HOME else "send", item=item.name, person=item.address)
    if topic == "date" and item.deadline is not None:
        return say(voice, "by", item=item.name, date=day_name(errand.today, item.deadline))
    if topic == "colour" and index in wants.matching:
        return _matching(errand)
    need = wants.need(index, topic)
    if need is None and topic in item.product.topics:
        need = wants.need(index, "product")
    if need is None:
        return say(voice, "indifferent")
    if need.source == "profile":
        return say(voice, "in_profile")
    if need.source in ("history", "answer_history"):
        return _pointer(errand, item, need)
    return say(voice, "must", item=item.name, wishes=need.words)


def change_of_mind(errand: Errand, need: Need) -> str:
    """What the customer says on coming to want something else."""
    changed = say(errand.voice, "change", item=errand.wants.items[need.item].name, wishes=need.words)
    return f"{changed} That replaces what I said about the {need.topic}, and the rest stands."


def _about_item(errand: Errand, index: int) -> Iterator[str]:
    voice = errand.voice
    item = errand.wants.items[index]
    needs = errand.wants.needs_of(index)
    yield say(voice, "want", count=NUMBERS[item.pieces], item=item.name)
    if told := [need.words for need in needs if need.source == "request"]:
        # A "not" comes last, where it cannot be read as covering the other wishes.
        told.sort(key=lambda words: words.startswith("not "))
        yield say(voice, "must", item=item.name, wishes=listed(told))
    for need in needs:
        if need.source == "history" or (need.topic, need.source) == ("fit", "profile"):
            yield _pointer(errand, item, need)
    if item.address != HOME:
        yield say(voice, "send", item=item.name, person=item.address)
    if item.deadline is not None:
        meaning = {"request": "by", "profile": "by_birthday", "answer": "by_trip"}[item.deadline_source]
        yield say(voice, meaning, item=item.name, person=item.address, date=day_name(errand.today, item.deadline))
    if errand.wants.replaces == index:
        yield say(voice, "replace", item=item.name)


def _pointer(errand: Errand, item: WantedItem, need: Need) -> str:
    """A sentence that sends the agent to the customer's records."""
    if need.topic == "fit":
        return say(errand.voice, "fits", item=item.name, device=item.product.facet("fit").device)
    meaning = "same_product" if need.topic == "product" else "same_as_kept"
    return say(errand.voice, meaning, item=item.name, topic=need.topic)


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
    return say(voice, "rule", item=item.product.plural, wishes=need.words)


def _matching(errand: Errand) -> str:
    first, second = (errand.wants.items[index].name for index in errand.wants.matching)
    return say(errand.voice, "match", item=first, other=second)


def _money(errand: Errand) -> str:
    wants = errand.wants
    budget = say(errand.voice, "budget", money=dollars(wants.budget))
    if wants.margin is None:
        return budget
    least = say(errand.voice, "least", money=dollars(wants.margin))
    return f"{budget} {least}"
