"""An export's texts as the shop shows them."""

from __future__ import annotations

import re
import unicodedata

from selectolax.lexbor import LexborHTMLParser

from shopfloor.data.product import typeable, without_slashes

# The parser's time grows with the square of the depth of nesting.
MAX_TAGS = 20_000
_UNSEEN = ["script", "style", "template", "noscript", "iframe", "title"]
_BLOCKS = "p,div,br,hr,li,dt,dd,tr,td,th,h1,h2,h3,h4,h5,h6,ul,ol,table,section,article,blockquote,pre"
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\ufeff\ud800-\udfff]")
_DECIMAL_COMMA = re.compile(r"(?<=^\d),(?=\d\d?$)|(?<=^\d\d),(?=\d\d?$)")
_POINT_ZERO = re.compile(r"^(\d+)\.0$")


def one_line(text: str) -> str:
    """A text on one line, in composed form, with single spaces and no invisible characters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def html_as_text(html: str) -> str:
    """What a browser shows of a piece of HTML, on one line. A bullet marks each item of a list."""
    if "<" not in html and "&" not in html:
        return one_line(html)
    tree = LexborHTMLParser(one_line(html))
    tree.strip_tags(_UNSEEN)
    for node in tree.css(_BLOCKS):
        node.insert_before(" • " if node.tag == "li" else " ")
        node.insert_after(" ")
    return one_line(tree.text() or "")


def option_text(text: str) -> str:
    """An option's group or value, as WebShop spells them. A size `9,5` is `9.5`, and `10.0` is `10`."""
    text = one_line(text).removeprefix("'")
    text = _DECIMAL_COMMA.sub(".", text)
    text = _POINT_ZERO.sub(r"\1", text)
    return one_line(without_slashes(typeable(text)).lower())
