"""A client in the manner of ReAct's: it holds the state, builds each address itself, and reads all text nodes."""

from dataclasses import dataclass, field
from urllib.parse import quote

import pytest
from bs4 import BeautifulSoup, Comment, Doctype

import shopfloor
from shopfloor.core.actions import read_action
from tests.server.serving import SLOW, served
from tests.support import recorded

SUB_PAGES = ("description", "features", "reviews", "attributes")
SCORE = "Your score (min 0.0, max 1.0)"


def text_nodes(html):
    return [
        node
        for node in BeautifulSoup(html, "html.parser").find_all(string=True)
        if node.parent.name not in ("head", "title", "meta", "style", "script")
        and not isinstance(node, Comment | Doctype)
        and node != "\n"
    ]


@dataclass
class Scraper:
    http: object
    session: str
    kind: str = "start"
    query: str = ""
    page: int = 1
    asin: str = ""
    options: dict = field(default_factory=dict)

    def load(self):
        place = [self.query, self.page]
        parts = {
            "start": [self.session],
            "results": ["search_results", self.session, *place],
            "item": ["item_page", self.session, self.asin, *place, self.options],
            "done": ["done", self.session, self.asin, self.options],
        }.get(self.kind) or ["item_sub_page", self.session, self.asin, *place, self.kind.title(), self.options]
        # Dots are escaped so that the client library does not take a query of them for a step up the path.
        path = "".join("/" + quote(str(part), safe="/'[]{}:,").replace(".", "%2E") for part in parts)
        self.nodes = text_nodes(self.http.get(path).raise_for_status().text)
        self.buttons = [node.lower() for node in self.nodes if node.parent.name == "button"]
        self.products = {node.lower(): str(node) for node in self.nodes if node.parent.get("class") == ["product-link"]}
        page = self.nodes[0].find_parent("html")
        self.groups = {radio["value"]: radio["name"] for radio in page.find_all("input", type="radio")}
        assert {node for node in self.nodes if node.parent.name == "label"} == {value for value in self.groups if value}
        return {
            "text": " [SEP] ".join(node.strip() for node in self.nodes),
            "clickables": list(dict.fromkeys([*self.buttons, *self.products, *self.groups])),
            "has_search_bar": page.find(id="search_input") is not None,
            "reward": float(self.nodes[self.nodes.index(SCORE) + 1]) if self.kind == "done" else 0,
        }

    def act(self, action):
        verb, name = read_action(action)
        if verb == "search":
            self.kind, self.query, self.page, self.options = "results", name, 1, {}
        elif verb == "click" and name != "search" and name in [*self.buttons, *self.products, *self.groups]:
            self.click(name)
        return self.load()

    def click(self, name):
        if name in ("back to search", "buy now", *SUB_PAGES):
            self.kind = {"back to search": "start", "buy now": "done"}.get(name, name)
        elif self.kind == "results" and name in self.products:
            self.kind, self.asin, self.options = "item", self.products[name], {}
        elif self.kind == "results":
            self.page += 1 if name == "next >" else -1
        elif name == "< prev":
            self.kind = "results" if self.kind == "item" else "item"
        else:
            self.options[self.groups[name]] = name


@pytest.mark.parametrize(("profile", "folder", "every"), [("small", "reference", 1 if SLOW else 30), ("odd", "odd", 1)])
def test_it_reads_the_recorded_nodes_and_rewards(request, tmp_path, profile, folder, every):
    profile, episodes, purchases = request.getfixturevalue(profile), recorded(f"{folder}/episodes")[::every], 0
    for goals, show_attrs in sorted({(episode["goals"], episode["show_attrs"]) for episode in episodes}):
        shop = shopfloor.load(profile, goals=goals, show_attrs=show_attrs)
        with served(shop, tmp_path / f"{goals}{show_attrs}") as http:
            for episode in (each for each in episodes if (each["goals"], each["show_attrs"]) == (goals, show_attrs)):
                scraper = Scraper(http, f"fixed_{episode['goal']}")
                assert scraper.load()["text"] == episode["start"]["text"]
                for answer in episode["steps"]:
                    # The original pays for the purchase alone, and its done page goes on showing the score.
                    paid = {} if answer["done"] or scraper.kind != "done" else {"reward": 0}
                    found = scraper.act(answer["action"]) | paid
                    assert found == {name: answer[name] for name in found}, answer["action"]
                    purchases += answer["done"]
    assert purchases > 10
