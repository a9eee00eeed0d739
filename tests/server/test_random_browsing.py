"""However a person browses, the log holds what they did."""

import random
from collections import Counter
from contextlib import closing

import pytest

from shopfloor import ShopSpec
from shopfloor.evaluation.logged_run import RunLog
from shopfloor.server.config import ServerConfig
from shopfloor.server.serve import BackgroundServer
from tests.server.person import DESKTOP, Person, logged
from tests.server.serving import SLOW, connect, wait_until

MOVES = {"click": 10, "double click": 1, "back": 3, "forward": 1, "reload": 1, "other tab": 2, "restart": 0.3}
EAGER = {"Buy Now": 3, "Add to Cart": 12, "Place Order": 12, "Finish": 0.4, "Cannot Be Done": 0.1}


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

    def __init__(self, site, context, task, generator):
        self.site, self.generator = site, generator
        first = Person(context, site.server.url).start(task).search(site.shop.tasks[task].instruction)
        self.tabs = [first, first.new_tab()]
        self.scores, self.orders, self.receipts = set(), set(), set()

    def move(self):
        tab, (move,) = self.tabs[0], self.generator.choices(list(MOVES), list(MOVES.values()))
        names = tab.page.locator("main :is(button, .product-link):visible").all_inner_texts()
        if move == "other tab":
            self.tabs.reverse()
        elif move == "restart":
            self.site.restart()
        elif move in ("back", "forward", "reload"):
            getattr(tab.page, move if move == "reload" else f"go_{move}")()
            if "_fixed_" not in tab.page.url:
                tab.page.go_forward()
        elif "Search" in names:
            tab.search(self.generator.choice(["mug", "lamp [blue]", "cotton"]))
        elif names and "expired" not in tab.text:
            (name,) = self.generator.choices(names, [EAGER.get(name, 1) for name in names])
            tab.click(name) if move == "click" else tab.double_click(name, self.generator.randint(120, 350))
        self.look(tab)

    def look(self, tab):
        self.scores.update(map(float, tab.page.locator("#reward pre").all_text_contents()))
        self.receipts.update(tab.page.locator(".receipt .field:nth-child(2)").all_text_contents())
        self.orders.update(tab.page.locator(".order > .title").all_text_contents())


@pytest.mark.parametrize("seed", range(4 if SLOW else 1))
@pytest.mark.parametrize("suite", ["classic", "cart"])
def test_the_log_holds_one_episode_for_each_task_with_its_purchases(browser, tmp_path, suite, seed):
    shop, generator, played = ShopSpec(suite).open(), random.Random(seed), {}
    # Tasks that start with no orders.
    tasks = [task for task in range(40) if suite == "classic" or not shop.tasks[task].start.orders]
    with closing(Site(shop, tmp_path)) as site, browser.new_context(viewport=DESKTOP) as context:
        for task in generator.sample(tasks, 3):
            played[task] = browsing = Browsing(site, context, task, generator)
            for number in range(36):
                browsing.move()
                if number == 28 and generator.random() < 0.5:
                    site.expire_everything()
        site.expire_everything()
    episodes = logged(tmp_path / "log")
    assert Counter(episode.task for episode in episodes) == Counter(played.keys())
    for episode in episodes:
        seen, state = played[episode.task], shop.state_from_json(episode.state)
        assert seen.scores == ({episode.reward} if episode.ended == "done" else set())
        if suite == "classic":
            assert seen.receipts == {episode.result.purchased} - {None}
        else:
            assert seen.orders == {f"Order {order.number}" for order in state.account.orders}
        inferred = [step.action for step in episode.steps if step.inferred]
        assert not {"click[buy now]", "click[add to cart]", "click[place order]"} & set(inferred)
