"""A page, its views as text, rich text and HTML, and what an agent observes of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct, structs

from shopfloor.core.markup import render_html
from shopfloor.core.nodes import BUTTON, OPTION, PRODUCT, SEPARATOR, Block, Link, Node, visible_text
from shopfloor.errors import require_choice

OBSERVATION_MODES = ("text", "text_rich", "html", "url")
_RICH_INDENTS = {BUTTON: "", PRODUCT: "\n", OPTION: "  "}
_text_of = attrgetter("text")


class PageView(Struct, frozen=True):
    """What an agent is shown after an action."""

    kind: str
    # The page in the episode's observation mode, or a short answer such as `OK.`
    text: str
    clickables: tuple[str, ...]
    has_search_bar: bool
    # Whether the action was accepted.
    valid: bool
    # The page in `text` mode, where the agent was shown something else.
    page_text: str | None = None


class Page(ABC):
    """A page of a shop, made of blocks. Every block shows at least one node, and no two blocks offer the same click."""

    __slots__ = ("blocks", "has_search_bar", "kind", "targets")

    def __init__(self, kind: str, blocks: Sequence[Block], has_search_bar: bool = False) -> None:
        self.kind = kind
        self.blocks = blocks
        self.has_search_bar = has_search_bar
        targets: dict[str, Node] = {}
        for block in blocks:
            targets |= block.targets
        self.targets = targets

    @property
    @abstractmethod
    def url(self) -> str:
        """The `url` view: the address that the original reports for the page."""

    @abstractmethod
    def is_marked(self, node: Node) -> bool:
        """Whether a product shows as visited, or an option as chosen."""

    def is_chosen(self, node: Node) -> bool:
        """Whether an option is in fact chosen, however the text views mark it."""
        return self.is_marked(node)

    @abstractmethod
    def link(self, node: Node) -> Link:
        """Where a node that can be clicked leads; for the search button, where the form goes."""

    @property
    def clickables(self) -> list[str]:
        """The names that `click[...]` may take, in lower case."""
        return list(self.targets)

    @property
    def nodes(self) -> list[Node]:
        """The nodes that show any text, in order."""
        nodes = (node for block in self.blocks for node in block.group.nodes())
        shown = (structs.replace(node, text=visible_text(node.text)) for node in nodes)
        return [node for node in shown if node.text]

    @property
    def text(self) -> str:
        """The `text` view: every node's text, joined by `[SEP]`."""
        return SEPARATOR.join(map(_text_of, self.blocks))

    @property
    def text_rich(self) -> str:
        """The `text_rich` view: a line for each node, with its buttons and choices marked."""
        lines = []
        notices = []
        for block in self.blocks:
            for node in block.group.nodes():
                text = visible_text(node.text)
                if text and node.role in _RICH_INDENTS:
                    tag = "clicked button" if node.role != BUTTON and self.is_marked(node) else "button"
                    lines.append(f"{_RICH_INDENTS[node.role]}[{tag}] {text} [{tag}_]\n")
                    if node.role == OPTION and tag != "button":
                        notices.append(f"You have clicked {text}.\n")
                elif text:
                    lines.append(f"{text}\n")
        return "".join(notices[::-1] + lines)

    @property
    def html(self) -> str:
        """The `html` view."""
        return render_html(self)

    def view(self, mode: str) -> str:
        """The page in one of the `OBSERVATION_MODES`."""
        if mode == "text":
            return self.text
        if mode not in OBSERVATION_MODES:
            require_choice("observation mode", mode, OBSERVATION_MODES)
        shown: str = getattr(self, mode)
        return shown

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Page) and (self.url, self.text_rich) == (other.url, other.text_rich)

    def __hash__(self) -> int:
        return hash(self.url)

    def __repr__(self) -> str:
        return f"<Page {self.kind} at {self.url}>"


class TextPage(Page):
    """A page that is only text, such as a tool's reply. `buttons` are names that `click[...]` may take."""

    __slots__ = ()

    def __init__(self, text: str, buttons: Sequence[str] = (), kind: str = "text") -> None:
        super().__init__(kind, [Block("text", [Node(text), *(Node(name, BUTTON) for name in buttons)])])

    @property
    def url(self) -> str:
        return ""

    def is_marked(self, node: Node) -> bool:
        return False

    def link(self, node: Node) -> Link:
        return Link("", "post", (("action", f"click[{node.text}]"),))
