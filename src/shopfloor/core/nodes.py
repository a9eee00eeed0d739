"""What pages are made of: text nodes, in blocks that can be built once and shown many times."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

SEPARATOR = " [SEP] "
BUTTON, PRODUCT, OPTION = "button", "product", "option"
CLICKABLE = frozenset({BUTTON, PRODUCT, OPTION})
_ASCII_SPACE = " \t\n\r\f"


# Pages hold thousands of nodes and groups. Neither can be in a cycle, so the garbage collector need not visit them.
class Node(Struct, frozen=True, gc=False):
    """One piece of a page's text, which may be clickable."""

    text: str
    # One of the three that can be clicked, or else a name that only chooses the node's markup.
    role: str = "text"
    # An option's group.
    group: str = ""


class Group(Struct, frozen=True, gc=False):
    """Nodes that belong together in the markup. `kind` names the markup, and `image` is a picture's address."""

    kind: str
    children: Sequence[Node | Group]
    image: str | None = None

    def nodes(self) -> list[Node]:
        """Its nodes and those of its inner groups, in order."""
        found: list[Node] = []
        for child in self.children:
            if isinstance(child, Group):
                found += child.nodes()
            else:
                found.append(child)
        return found


class Link(Struct, frozen=True, gc=False):
    """The request that does on the site what a click or a search does here."""

    address: str
    method: str = "get"
    fields: tuple[tuple[str, str], ...] = ()


class Block:
    """A group with its text and its targets worked out, so that pages only have to join them."""

    __slots__ = ("group", "targets", "text")

    def __init__(self, kind: str, children: Sequence[Node | Group], image: str | None = None) -> None:
        self.group = Group(kind, children, image)
        texts = []
        buttons: dict[str, Node] = {}
        links: dict[str, Node] = {}
        for node in self.group.nodes():
            text = node.text.strip()
            if text or visible_text(node.text):
                texts.append(text)
            if node.role == BUTTON:
                buttons[node.text.lower()] = node
            elif node.role in CLICKABLE:
                links[node.text.lower()] = node
        self.text = SEPARATOR.join(texts)
        # What a click may name, in the order listed. Of equal options the last counts, and a button outranks them.
        self.targets = {**buttons, **links, **buttons} if links else buttons


def visible_text(text: str) -> str:
    """What is left of a text after the original has written it as HTML and parsed it again."""
    if not text or text.strip(_ASCII_SPACE):
        return text
    return "" if "\n" in text else " "
