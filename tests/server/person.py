"""A person at a browser, and the log that their shopping leaves."""

import re
import time

from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import read_run
from tests.server.serving import PATIENCE

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# Longer than a double click.
PAUSE_SECONDS = 0.65


class Person:
    """One tab."""

    def __init__(self, context, address):
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.goto(address)
        self._last_click = (0, 0, 0)

    def start(self, task):
        self.page.fill("#task", str(task))
        return self.click("Go")

    def new_tab(self):
        return Person(self.page.context, self.page.url)

    def aim(self, name):
        """Scroll to what has this text, whatever its case, and give its middle."""
        target = self.page.locator("button, a").filter(has_text=exactly(name)).last
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        last_x, last_y, when = self._last_click
        if abs(x - last_x) + abs(y - last_y) < 30 or not self.page.locator("html.scripted").count():
            time.sleep(max(0, when + PAUSE_SECONDS - time.monotonic()))
        return x, y

    def click(self, name):
        place = self.aim(name)
        with self.page.expect_navigation():
            self.page.mouse.click(*place)
        self._last_click = (*place, time.monotonic())
        return self

    def double_click(self, name, gap_ms):
        place = self.aim(name)
        self.page.mouse.click(*place)
        time.sleep(gap_ms / 1000)
        self.page.mouse.click(*place)
        time.sleep(PAUSE_SECONDS)
        self.page.wait_for_load_state()
        return self

    def search(self, words):
        if not self.page.locator("#search_input").count():
            self.click("Back to Search")
        self.page.fill("#search_input", words)
        with self.page.expect_navigation():
            self.page.press("#search_input", "Enter")
        self._last_click = (0, 0, time.monotonic())
        return self

    def play(self, actions):
        for action in actions:
            verb, _, name = action[:-1].partition("[")
            (self.search if verb == "search" else self.click)(name)
        return self

    @property
    def text(self):
        return self.page.inner_text("body")

    @property
    def notice(self):
        return " ".join(self.page.locator(".notice").all_inner_texts())


def exactly(name):
    return re.compile(rf"^\s*{re.escape(name)}\s*$", re.IGNORECASE)


def logged(folder):
    """The log's episodes, once `rescore` has agreed with them."""
    run = read_run(folder)
    assert not run.trajectories or rescore_run(run, lambda *_: None)["matches"]
    return list(run.trajectories)
