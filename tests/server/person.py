"""A person at a browser, and the log that their shopping leaves."""

import re
import time
from contextlib import contextmanager, suppress

from shopfloor.evaluation.rescore import rescore_run
from shopfloor.evaluation.run import open_run
from tests.server.serving import PATIENCE, wait_until
from tests.support import needs

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# Longer than a double click.
PAUSE_SECONDS = 0.65

# A page that has been seen is marked. One of the pages for people loads anew when it comes back from the cache.
_IS_READY = """mark => document.readyState === "complete" && window.mark !== mark
    && !(window.mark && document.querySelector(".framed, .front"))"""
_MOVES = {"back": "history.back()", "forward": "history.forward()", "reload": "location.reload()"}


class Tab:
    """What a person does in any browser. A subclass drives one."""

    @contextmanager
    def leaving(self):
        """Wait for the page to which the block leads."""
        mark = self.run("() => window.mark = Math.random() + 1")
        yield
        wait_until(lambda: self._is_ready(mark))

    def go(self, move):
        """Go back or forward, or reload. Drivers' own commands wait for a load, which the cache leaves out."""
        if move == "reload" or self.run(f"() => navigation.canGo{move.title()}"):
            with self.leaving():
                self.run(f"() => {{ setTimeout(() => {_MOVES[move]}) }}")
        return self

    def texts(self, selector):
        return self.run("selector => [...document.querySelectorAll(selector)].map(each => each.textContent)", selector)

    @property
    def text(self):
        return self.run("() => document.body.innerText")

    @property
    def notice(self):
        return " ".join(self.texts(".notice"))

    def _is_ready(self, mark):
        try:
            return self.run(_IS_READY, mark)
        except self.driver_error:
            # The page went away under the script.
            return False


class Person(Tab):
    """A tab of Chromium."""

    def __init__(self, context, address):
        self.driver_error = needs("playwright.sync_api").Error
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.goto(address)
        self._last_click = (0, 0, 0)

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def start(self, task):
        self.page.fill("#task", str(task))
        return self.click("Go")

    def new_tab(self):
        return Person(self.page.context, self.page.url)

    def aim(self, name):
        """Scroll to what has this text, whatever its case, and give its middle."""
        target = self._find(name)
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        last_x, last_y, when = self._last_click
        if abs(x - last_x) + abs(y - last_y) < 30 or not self.page.locator("html.scripted").count():
            time.sleep(max(0, when + PAUSE_SECONDS - time.monotonic()))
        return x, y

    def click(self, name):
        place = self.aim(name)
        with self.leaving():
            self.page.mouse.click(*place)
        self._last_click = (*place, time.monotonic())
        return self

    def double_click(self, name, gap_ms, lag_ms=0):
        """Click twice. Each click carries its time, as a real mouse's does, so a busy machine cannot widen the gap."""
        x, y = self.aim(name)
        devtools = self.page.context.new_cdp_session(self.page)

        def click_at(moment):
            for kind in ("mousePressed", "mouseReleased"):
                event = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1, "timestamp": moment}
                devtools.send("Input.dispatchMouseEvent", event)

        with self.leaving():
            began = time.time()
            click_at(began)
            time.sleep((gap_ms + lag_ms) / 1000)
            click_at(began + gap_ms / 1000)
            time.sleep(PAUSE_SECONDS)
        return self

    def press(self, name):
        """Press Enter on what has this text."""
        self._find(name).focus()
        with self.leaving():
            self.page.keyboard.press("Enter")
        return self

    def _find(self, name):
        return self.page.locator("button, a").filter(has_text=exactly(name)).last

    def search(self, words):
        if not self.page.locator("#search_input").count():
            self.click("Back to Search")
        self.page.fill("#search_input", words)
        with self.leaving():
            self.page.press("#search_input", "Enter")
        self._last_click = (0, 0, time.monotonic())
        return self

    def play(self, actions):
        for action in actions:
            verb, _, name = action[:-1].partition("[")
            (self.search if verb == "search" else self.click)(name)
        return self


class FirefoxPerson(Tab):
    """A tab of Firefox, which Selenium drives."""

    def __init__(self, driver, address):
        self.driver_error = needs("selenium.common").WebDriverException
        self._driver = driver
        driver.switch_to.new_window("tab")
        self._window = driver.current_window_handle
        driver.get(address)

    def run(self, function, argument=None):
        if self._driver.current_window_handle != self._window:
            self._driver.switch_to.window(self._window)
        return self._driver.execute_script(f"return ({function})(arguments[0])", argument)

    def start(self, task):
        self.run("task => { document.querySelector('#task').value = task }", task)
        return self.click("Go")

    def new_tab(self):
        return FirefoxPerson(self._driver, self.run("() => location.href"))

    def click(self, name):
        with self.leaving():
            self._pointing_at(name).click().perform()
        return self

    def double_click(self, name, gap_ms):
        with self.leaving():
            pointer = self._pointing_at(name)
            # The driver raises if the page goes away just as it sends the second click.
            with suppress(self.driver_error):
                pointer.click().pause(gap_ms / 1000).click().perform()
            time.sleep(PAUSE_SECONDS)
            pointer.reset_actions()
        return self

    def press(self, name):
        with self.leaving():
            self._find(name).send_keys(needs("selenium.webdriver").Keys.ENTER)
        return self

    def search(self, words):
        with self.leaving():
            field = self._driver.find_element("id", "search_input")
            field.clear()
            field.send_keys(words, needs("selenium.webdriver").Keys.ENTER)
        return self

    def _find(self, name):
        find = "name => [...document.querySelectorAll('button, a')].findLast(each => each.textContent === name)"
        return self.run(find, name)

    def _pointing_at(self, name):
        target = self._find(name)
        self.run("target => target.scrollIntoView({block: 'center'})", target)
        time.sleep(PAUSE_SECONDS)
        return needs("selenium.webdriver").ActionChains(self._driver, duration=0).move_to_element(target)


def exactly(name):
    return re.compile(rf"^\s*{re.escape(name)}\s*$", re.IGNORECASE)


def logged(folder):
    """The log's episodes, once `rescore` has agreed with them."""
    run = open_run(folder)
    assert not run.trajectories or rescore_run(run, lambda *_: None)["matches"]
    return list(run.trajectories)
