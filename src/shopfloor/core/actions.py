"""Reading and writing the actions `search[words]` and `click[name]`."""

from __future__ import annotations

MAX_ACTION_LENGTH = 10_000
# Taken when a reply holds no action. No suite knows it, so the step is spent.
NO_ACTION = "__invalid__"


def split_action(text: str) -> tuple[str, str | None]:
    """The name and the argument, as written; the whole text and None if it has no such form."""
    line = text.partition("\n")[0]
    end = line.rfind("]")
    start = line.rfind("[", 0, end - 1) if end > 0 else -1
    return (line[:start], line[start + 1 : end]) if start > 0 else (text, None)


def read_action(text: str) -> tuple[str, str]:
    """The name and the lower-cased argument. Both are empty if the text cannot be an action."""
    if not isinstance(text, str) or len(text) > MAX_ACTION_LENGTH:
        return "", ""
    name, argument = split_action(text)
    return ("", "") if argument is None else (name, argument.lower())


def can_click(name: str) -> bool:
    """Whether `click[name]` is read as a click on this lower-case name, which a bracket in it may prevent."""
    return read_action(f"click[{name}]") == ("click", name)


def search_for(words: str) -> str:
    """The action that searches for any text. A line feed would end its argument, and a bracket start it anew."""
    return "search[" + (words.replace("\n", " ").replace("[", " ") or " ") + "]"
