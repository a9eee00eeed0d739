"""A real Chromium on the site, driven by the two actions. It knows only what the page's markup says."""

from __future__ import annotations

import os
import shutil
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread, current_thread
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from shopfloor.core.actions import read_action
from shopfloor.core.nodes import SEPARATOR
from shopfloor.errors import ShopfloorError, require_extra
from shopfloor.server.config import MAX_QUERY_LENGTH

if TYPE_CHECKING:
    from playwright.sync_api import Page

Returned = TypeVar("Returned")
_Jobs = SimpleQueue[tuple[Callable[["Page"], Any], Future[Any]] | None]

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_BUTTONS = ".btn"
_PRODUCTS = ".product-link"
_OPTIONS = ".choice button"
_READ_PAGE = """([buttons, products]) => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode.data);
    return [
        nodes,
        all(buttons).map((each) => each.textContent),
        all(products).map((each) => each.textContent),
        all(".choice input[type=radio]").map((each) => each.value),
        all("#search_input").length > 0,
        document.querySelector("#instruction-text h4")?.textContent ?? "",
        document.querySelector("#reward pre")?.textContent ?? null,
    ];
}"""


class BrowserError(ShopfloorError):
    """A browser that does not start, or a page that does not load."""


class PageContent(NamedTuple):
    """What the open page holds."""

    nodes: list[str]
    buttons: list[str]
    products: list[str]
    options: list[str]
    has_search_bar: bool
    instruction_text: str
    score: str | None

    @property
    def text(self) -> str:
        """The page in `text` mode."""
        return SEPARATOR.join(node.strip() for node in self.nodes)

    @property
    def clickables(self) -> list[str]:
        """The names that `click[...]` takes, in the page's own case."""
        return list(dict.fromkeys(self.buttons + self.products + self.options))


class Browser:
    """A Chromium with one page, on one site.

    Playwright has a thread of its own, so that several browsers, or a notebook's event loop, can share a caller.
    """

    def __init__(self, site: str, *, viewport: tuple[int, int], headless: bool, outside_pictures: bool) -> None:
        playwright = require_extra("playwright.sync_api", "browser")
        self._site = site.rstrip("/")
        self._playwright_error = playwright.Error
        # Unlike Playwright's routes, this also stops a redirect.
        only_site = f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {urlsplit(site).hostname}"
        flags = _QUIET if outside_pictures else [*_QUIET, only_site, "--no-proxy-server"]
        launch = {"executable_path": find_chromium(), "headless": headless, "args": flags}
        self._jobs: _Jobs = SimpleQueue()
        started: Future[None] = Future()
        thread = Thread(target=_drive, args=(playwright, launch, viewport, self._jobs, started), daemon=True)
        thread.start()
        self.close = weakref.finalize(self, _stop, self._jobs, thread)
        if error := started.exception():
            self.close()
            remedy = "Install Chromium, or name its program in SHOPFLOOR_CHROMIUM. A visible window needs a display."
            raise BrowserError(f"The browser does not start: {_first_line(error)} {remedy}") from error

    def run(self, job: Callable[[Page], Returned]) -> Returned:
        """Call `job` with Playwright's page, in its thread."""
        if not self.close.alive:
            raise BrowserError("This browser is closed. Make a new env.")
        result: Future[Returned] = Future()
        self._jobs.put((job, result))
        try:
            return result.result()
        except self._playwright_error as error:
            raise BrowserError(f"The browser failed: {_first_line(error)} Is the site still served?") from error

    def open(self, path: str) -> None:
        """Load an address of the site."""
        response = self.run(lambda page: page.goto(self._site + path))
        if response and not response.ok:
            words = " ".join(self.read().nodes).split()
            raise BrowserError(f"The site refuses this session: {' '.join(words)}")

    def read(self) -> PageContent:
        """What the open page holds."""
        return PageContent(*self.run(lambda page: page.evaluate(_READ_PAGE, [_BUTTONS, _PRODUCTS])))

    def act(self, action: str) -> bool:
        """Type a search or make a click, and wait for the next page. False if the page does not offer it."""
        name, argument = read_action(action)
        content = self.read()
        if name == "search" and content.has_search_bar and len(argument) <= MAX_QUERY_LENGTH:
            self.run(lambda page: page.fill("#search_input", argument))
            self._click(".search .btn", 0)
            return True
        # The search field's button needs words, and an option of its name cannot be chosen. A text page may have one.
        has_plain_search_button = not content.has_search_bar and "search" in map(str.lower, content.buttons)
        if name != "click" or (argument == "search" and not has_plain_search_button):
            return False
        # As in the text interfaces, a button outranks an option, and of equal options the last counts.
        for selector, names in (
            (_BUTTONS, content.buttons),
            (_OPTIONS, content.options),
            (_PRODUCTS, content.products),
        ):
            if places := [place for place, text in enumerate(names) if text.lower() == argument]:
                self._click(selector, places[-1])
                return True
        return False

    def _click(self, selector: str, place: int) -> None:
        def click(page: Page) -> None:
            with page.expect_navigation():
                page.locator(selector).nth(place).click()

        self.run(click)


def find_chromium() -> str | None:
    """The browser's program. None leaves it to Playwright, which may have installed one of its own."""
    return os.environ.get("SHOPFLOOR_CHROMIUM") or next(filter(None, map(shutil.which, _PROGRAMS)), None)


def _drive(
    playwright: Any, launch: dict[str, Any], viewport: tuple[int, int], jobs: _Jobs, started: Future[None]
) -> None:
    try:
        with playwright.sync_playwright() as driver, driver.chromium.launch(**launch) as browser:
            page = browser.new_page(viewport={"width": viewport[0], "height": viewport[1]})
            started.set_result(None)
            for job, result in iter(jobs.get, None):
                try:
                    result.set_result(job(page))
                except BaseException as error:
                    result.set_exception(error)
                # Or else the last job would keep its env, and so this browser, alive.
                del job, result
    except Exception as error:
        if not started.done():
            started.set_exception(error)


def _stop(jobs: _Jobs, thread: Thread) -> None:
    jobs.put(None)
    if thread is not current_thread():
        thread.join()


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0].rstrip(".") + "."
