"""The shop as ReAct's client shows it: three products, no paging, and short answers to what changes no page."""

from __future__ import annotations

from shopfloor.core.actions import read_action
from shopfloor.core.nodes import BUTTON, OPTION, PRODUCT
from shopfloor.core.page import Page

SHOWN_PRODUCTS = 3
_INVALID = "Invalid action!"


def clickables(page: Page) -> tuple[str, ...]:
    """The names that ReAct's client lets an agent click."""
    hidden = [name for name, node in page.targets.items() if node.role == PRODUCT][SHOWN_PRODUCTS:]
    if page.kind == "results":
        hidden.append("next >")
    return tuple([name for name in page.targets if name not in hidden])


def allows(page: Page, action: str) -> bool:
    """Whether ReAct's client passes this action on to the shop."""
    name, argument = read_action(action)
    return page.has_search_bar if name == "search" else argument in clickables(page)


def answer(before: Page, action: str, after: Page, *, valid: bool, reward: float) -> str:
    """What the client shows after an action."""
    if not valid:
        return _INVALID
    if after.kind == "done":
        return f"Your score (min 0.0, max 1.0): {reward}"
    name, argument = read_action(action)
    if name == "click" and before.targets[argument].role == OPTION and after.kind == before.kind:
        return f"You have clicked {before.targets[argument].text}."
    return page_text(after)


def page_text(page: Page) -> str:
    """A page as ReAct's client prints it."""
    shown = []
    products = 0
    # Only the start page shows the instruction.
    for node in page.nodes[0 if page.has_search_bar else 2 :]:
        products += node.role == PRODUCT
        if products > SHOWN_PRODUCTS:
            break
        if node.role == OPTION:
            shown.append(f"[[{node.text}]]" if page.is_marked(node) else f"[{node.text}]")
        else:
            shown.append(f"\n[{node.text}] " if node.role in (BUTTON, PRODUCT) else f"\n{node.text} ")
    return "".join(shown)
