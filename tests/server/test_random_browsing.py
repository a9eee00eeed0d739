"""However a person browses, they buy what the page shows, and the log holds what they did."""

import random
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import accumulate, pairwise

import pytest

from shopfloor import ShopSpec
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.server.config import ServerConfig
from shopfloor.server.serve import BackgroundServer
from shopfloor.suites.cart.account import options_in_words
from tests.server.person import DESKTOP, FirefoxPerson, Person, logged
from tests.server.serving import SLOW, connect, wait_until

MOVES = {
    "click": 5,
    "press": 6,
    "double click": 1,
    "back": 3,
    "forward": 1,
    "reload": 1,
    "other tab": 2,
    "restart": 0.3,
}
EAGER = {"Buy Now": 4, "Add to Cart": 20, "Place Order": 20, "Finish": 0.4, "Cannot Be Done": 0.1}
PURCHASES = ("Buy Now", "Add to Cart", "Place Order")
GROUPS_OF_CHOICES = """() => [...document.querySelectorAll(":has(> .choice)")].map(
    (group) => [...group.querySelectorAll("button")].map((button) => button.textContent))"""


class Site:
    """A server that can be restarted on its port."""

    def __init__(self, shop, folder):
        self.shop, self.folder, self.server, self.port = shop, folder, None, 0
        self.restart()

    def restart(self, **settings):
        self.close()
        log = RunLog(self.folder / "log", self.shop)
        self.server = BackgroundServer(
            ServerConfig(self.shop, self.folder / "store.sqlite", log=log, **settings), self.port
        )
        self.port = int(self.server.url.rpartition(":")[2])

    def expire_everything(self):
        self.restart(idle_seconds=0.01)
        with connect(self.server.url) as http:
            wait_until(lambda: not http.get("/api/metrics").json()["episodes_live"])
        self.restart()

    def close(self):
        if self.server:
            self.server.close()


class Browsing:
    """Two tabs on one task. It notes only what the pages tell the person."""

    def __init__(self, site, open_tab, task, generator):
        self.site, self.generator = site, generator
        self.queries = [product.title for product in site.shop.pack if len(product.options) == 2]
        first = open_tab(site.server.url).start(task).search(generator.choice(self.queries))
        self.tabs = [first, first.new_tab()]
        self.scores, self.purchases = set(), []

    def move(self):
        tab, (move,) = self.tabs[0], self.generator.choices(list(MOVES), list(MOVES.values()))
        names = tab.texts(".framed :is(button, .product-link)")
        if move == "other tab":
            self.tabs.reverse()
        elif move == "restart":
            self.site.restart()
        elif move in ("back", "forward", "reload"):
            has_moved = move != "forward" or tab.run("() => navigation.canGoForward")
            if "_fixed_" not in tab.go(move).run("() => location.href"):
                tab.go("forward")
            assert not (has_moved and tab.texts(".notice.warning"))
        elif "Search" in names:
            tab.search(self.generator.choice([self.generator.choice(self.queries), "lamp [blue]"]))
        elif names:
            (name,) = self.generator.choices(names, [EAGER.get(name, 1) for name in names])
            if name in ("Buy Now", "Add to Cart"):
                self.hesitate(tab, move)
            if name in tab.texts("button, a"):
                self.use(tab, move, name)
        self.scores.update(map(float, tab.texts("#reward pre")))

    def hesitate(self, tab, move):
        """Choose in every group, then choose again, and perhaps go Back."""
        groups = tab.run(GROUPS_OF_CHOICES)
        for group in [*groups, *self.generator.sample(groups, min(len(groups), 1))]:
            name = self.generator.choice(group)
            if name in tab.texts(".choice button"):
                self.use(tab, "click" if move == "click" else "press", name)
        for _ in range(self.generator.choice([0, 1, 1, 2]) if groups else 0):
            tab.go("back")

    def use(self, tab, move, name):
        shown = tab.texts(".details > .title, .choice > :checked + button, .cart .line > :is(.title, .text)")
        if move == "double click":
            tab.double_click(name, self.generator.randint(120, 250))
        else:
            getattr(tab, move)(name)
        if name in PURCHASES and not tab.texts(".notice.warning"):
            self.purchases.append((name, sorted(shown)))


def purchases_in(shop, episode):
    """Each purchase of a logged episode, as the texts that its page should have shown."""
    states = accumulate(episode.actions, shop.step, initial=shop.reset(episode.task))
    for action, (before, after) in zip(episode.actions, pairwise(states), strict=True):
        if action == "click[buy now]":
            yield "Buy Now", sorted([shop.pack.product(after.asin).title, *dict(after.options).values()])
        elif action == "click[add to cart]" and before.account != after.account:
            (line,) = set(after.account.cart) - set(before.account.cart)
            added = sum(each.quantity for each in after.account.cart)
            added -= sum(each.quantity for each in before.account.cart)
            yield "Add to Cart", sorted([line.title, *dict(line.options).values(), f"Qty {added}"])
        elif action == "click[place order]" and before.account != after.account:
            texts = []
            for line in after.account.orders[-1].lines:
                texts += [line.title, options_in_words(line.options), f"Quantity: {line.quantity}"]
            yield "Place Order", sorted(filter(None, texts))


def browse(open_tab, folder, suite, seed):
    shop, generator, played = ShopSpec(suite).open(), random.Random(seed), {}
    with closing(Site(shop, folder)) as site:
        # One cart task holds many purchases.
        for task in generator.sample(range(40), 3 if SLOW or suite == "classic" else 1):
            played[task] = browsing = Browsing(site, open_tab, task, generator)
            for number in range(36):
                browsing.move()
                if number == 28 and generator.random() < 0.5:
                    site.expire_everything()
        site.expire_everything()
    episodes = logged(folder / "log")
    assert Counter(episode.task for episode in episodes) == Counter(played.keys())
    for episode in episodes:
        seen = played[episode.task]
        assert seen.scores == ({round(episode.reward, 4)} if episode.ended == "done" else set())
        assert seen.purchases == list(purchases_in(shop, episode))
        inferred = [step.action for step in episode.steps if step.inferred]
        assert not {"click[buy now]", "click[add to cart]", "click[place order]"} & set(inferred)
    assert any(seen.purchases for seen in played.values())


@pytest.mark.parametrize("seed", range(4 if SLOW else 1))
@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_each_purchase_in_the_log_is_the_one_that_its_page_showed(browser, tmp_path, suite, seed):
    with browser.new_context(viewport=DESKTOP) as context:
        browse(partial(Person, context), tmp_path, suite, seed)


@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_the_same_holds_in_firefox(firefox, tmp_path, suite):
    browse(partial(FirefoxPerson, firefox), tmp_path, suite, seed=0)
