"""Pages as HTML. Scrapers read every text node of the body, so it holds no text, not even an indent, but the page's.

Whatever else a person sees comes from the style sheet.
"""

from __future__ import annotations

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from itertools import starmap
from typing import Protocol

from shopfloor.core.nodes import CLICKABLE, OPTION, PRODUCT, Block, Group, Link, Node, visible_text
from shopfloor.storage.tables import to_bytes

PLACEHOLDERS = 1440
_CACHED_BLOCKS = 2048
_CACHED_OPTIONS = 4096
# No markup holds this, and no text does once it is escaped.
_GAP = "<>"
_HEAD = (
    '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1"><title>WebShop</title>'
    '<link rel="icon" href="/app/static/icon.svg"><link rel="stylesheet" href="/app/static/site.css">'
    '<script src="/app/static/site.js" defer></script></head>'
)
_TAGS = {"heading": "h1", "title": "h2", "instruction": "span", "label": "span", "score": "pre"}
# These ids, and those below, are what other people's clients look for.
_WRAPPERS = {
    "instruction": ('<div id="instruction-text"><h4>', "</h4></div>"),
    "reward": ('<div id="reward">', "</div>"),
}
SEARCH_FIELD = (
    '<input id="search_input" name="search_query" type="text" aria-label="Search" placeholder="What do you need?" '
    'autocomplete="off" enterkeyhint="search" required autofocus>'
)


class Renderable(Protocol):
    """What the markup needs of a `Page`."""

    kind: str
    blocks: Sequence[Block]
    has_search_bar: bool

    def link(self, node: Node) -> Link:
        """Where a click on the node leads."""

    def is_chosen(self, node: Node) -> bool:
        """Whether an option is chosen."""


def render_html(page: Renderable, *, steps: int | None = None) -> str:
    """A page as a whole HTML document. `steps` goes into each form, so that a click sent twice counts once."""
    writer = HtmlWriter(page, "" if steps is None else _hidden("steps", str(steps)))
    body = "".join(map(writer.block, page.blocks))
    return f'{_HEAD}<body><main class="page-{page.kind}">{body}</main></body></html>'


class _GroupWriter(ABC):
    """Writes the markup that is the same on every page. A subclass writes what is clicked."""

    def group(self, group: Group) -> str:
        """A group and all that it holds, as HTML."""
        opening, closing = _WRAPPERS.get(group.kind) or (f'<div class="{group.kind}">', "</div>")
        inner = [self.group(child) if isinstance(child, Group) else self._node(child) for child in group.children]
        return f"{opening}{'' if group.image is None else _picture(group)}{''.join(inner)}{closing}"

    def _node(self, node: Node) -> str:
        text = _text(visible_text(node.text))
        if node.role in CLICKABLE:
            return self._clickable(node, text)
        tag = _TAGS.get(node.role, "p")
        return f'<{tag} class="{node.role}">{text}</{tag}>' if text else ""

    @abstractmethod
    def _clickable(self, node: Node, text: str) -> str:
        """The markup of a node that can be clicked. `text` is its text as HTML."""


class _Template(_GroupWriter):
    """A block's markup, with a gap for each node that can be clicked, since where that leads depends on the page."""

    def __init__(self, block: Block) -> None:
        self._clickables: list[tuple[Node, str]] = []
        self.start, *after = self.group(block.group).split(_GAP)
        # Each gap's node, that node's text as HTML, and the markup up to the next gap.
        self.gaps = list(zip(self._clickables, after, strict=True))

    def _clickable(self, node: Node, text: str) -> str:
        self._clickables.append((node, text))
        return _GAP


_template_of = lru_cache(maxsize=_CACHED_BLOCKS)(_Template)


class HtmlWriter(_GroupWriter):
    """Writes a page's blocks or groups. A subclass may write in its own way what is clicked."""

    def __init__(self, page: Renderable, stamp: str = "") -> None:
        self._page = page
        self._stamp = stamp

    def block(self, block: Block) -> str:
        """A block as HTML. Of one that was written lately, only what is clicked is written again."""
        template = _template_of(block)
        parts = [template.start]
        for (node, text), after in template.gaps:
            parts += (self._clickable(node, text), after)
        return "".join(parts)

    def _clickable(self, node: Node, text: str) -> str:
        if node.role == OPTION:
            return self._option(node, text)
        if node.role == PRODUCT:
            return self._product(node, text)
        return self._button(node, text)

    def _button(self, node: Node, text: str) -> str:
        button = f'<button class="btn" type="submit">{text}</button>'
        if self._page.has_search_bar and node.text == "Search":
            return self._form(Link(self._page.link(node).address, "post"), SEARCH_FIELD + button)
        return self._form(self._page.link(node), button)

    def _product(self, node: Node, text: str) -> str:
        link = self._page.link(node)
        if link.method == "get":
            return f'<a class="product-link" href="{_text(link.address)}">{text}</a>'
        # Scrapers take the text directly in a button for a button's, so the id has an element of its own.
        return self._form(link, f'<button class="open" type="submit"><span class="product-link">{text}</span></button>')

    def _option(self, node: Node, text: str) -> str:
        radio, button = _option_controls(node, text, self._page.is_chosen(node))
        return f'<div class="choice">{radio}{self._form(self._page.link(node), button)}</div>'

    def _form(self, link: Link, inner: str) -> str:
        fields = "".join(starmap(_hidden, link.fields)) if link.fields else ""
        return f'<form method="{link.method}" action="{_text(link.address)}">{fields}{self._stamp}{inner}</form>'


@lru_cache(maxsize=_CACHED_OPTIONS)
def _option_controls(node: Node, text: str, is_chosen: bool) -> tuple[str, str]:
    """An option's radio input and its button. The input sends nothing without a script, so it only shows the choice."""
    checked, pressed = (" checked", "true") if is_chosen else ("", "false")
    radio = f'name="{_text(node.group)}" value="{_text(node.text)}" tabindex="-1" aria-hidden="true"{checked}'
    button = f'<button type="submit" aria-pressed="{pressed}"><label>{text}</label></button>'
    return f'<input type="radio" {radio}>', button


def placeholder_path(title: str) -> str:
    """A generated picture. Its address holds all that it is drawn from: a number and the title's initials."""
    initials = "".join([word[0] for word in title.split(maxsplit=2)[:2] if word[0].isascii() and word[0].isalnum()])
    return f"/app/placeholder/{zlib.crc32(to_bytes(title)) % PLACEHOLDERS}-{initials.upper()}.svg"


def _picture(group: Group) -> str:
    """The style sheet shows the placeholder when the picture does not load."""
    placeholder = placeholder_path(next((node.text for node in group.nodes() if node.role == "title"), ""))
    identity = ' id="product-image"' if group.kind == "product" else ""
    image = f'<img{identity} src="{_text(group.image or placeholder)}" alt="">'
    return f'<div class="picture" style="--placeholder:url({placeholder})">{image}</div>'


def _hidden(name: str, value: str) -> str:
    return f'<input type="hidden" name="{name}" value="{_text(value)}">'


def _text(text: str) -> str:
    # Most texts need no escape, and these tests take a third of its time.
    if not ("&" in text or "<" in text or ">" in text or '"' in text or "'" in text or "\r" in text):
        return text
    # A parser would turn a bare carriage return into a line feed.
    return escape(text).replace("\r", "&#13;")
