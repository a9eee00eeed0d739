"""A suite's page as a person gets it: in a frame, and with each click saying which page it came from."""

from __future__ import annotations

import secrets
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape
from starlette.responses import Response

from shopfloor.core.actions import read_action
from shopfloor.core.markup import SEARCH_FIELD, HtmlWriter
from shopfloor.core.nodes import PRODUCT, Group, Link, Node
from shopfloor.core.page import Page, TextPage
from shopfloor.core.server_hooks import Browsing, Notice
from shopfloor.server.episodes import Episodes
from shopfloor.server.site.addresses import result_path, session_path
from shopfloor.server.site.clicks import CARRIED_OUT, REFUSALS, EpisodeHistory, page_digest
from shopfloor.server.site.pages import render
from shopfloor.server.store import StoredEpisode
from shopfloor.storage.unicode import well_formed
from shopfloor.storefront.state import RESULTS

_OVER = Notice("This task is over, so its earlier pages are closed.")
_NO_WAY_BACK = Notice("That earlier page cannot be opened again. This is the latest one.")


class _PersonsWriter(HtmlWriter):
    """Writes a page whose buttons and choices belong to one form, so that a click sends the choices that are shown.

    `focused` names the button that keeps the focus, and `beside_focus` is HTML that follows its group.
    """

    def __init__(
        self, page: Page, state: Any, browsing: Browsing, link: Link, focused: str | None, beside_focus: str
    ) -> None:
        super().__init__(page)
        self._is_visited = page.is_marked
        self._link = link
        self._is_repeatable = browsing.is_repeatable
        self._button_before = browsing.button_before
        self._choice_buttons = browsing.choice_buttons(state)
        self._hidden_buttons = browsing.hidden_buttons(state)
        self._accepted = page.targets
        self._focused = page.targets.get(focused or "")
        self._beside_focus = beside_focus
        # By the name of a group of options, its number in the form. Buttons to choose among have None for a name.
        self._group_numbers: dict[str | None, int] = {}

    def group(self, group: Group) -> str:
        html = super().group(group)
        return html + self._beside_focus if self._focused in group.children else html

    def _button(self, node: Node, text: str) -> str:
        if node.text.lower() not in self._accepted:
            return ""
        # No button moves under the pointer of someone who presses its neighbour several times.
        before = self._button_before(node.text)
        gap = _empty_place(before) if before and before.lower() not in self._accepted else ""
        if node.text in self._hidden_buttons:
            return gap + _empty_place(node.text)
        if self._page.has_search_bar and node.text == "Search":
            return self._form(self._link, f'{SEARCH_FIELD}<button class="btn">{text}</button>')
        if node.text in self._choice_buttons:
            return self._choice(node, text, None, self._choice_buttons[node.text])
        repeatable = " data-repeatable" if self._is_repeatable(node.text) else ""
        return f'{gap}<button class="btn" {self._attributes(node)}{repeatable}>{text}</button>'

    def _product(self, node: Node, text: str) -> str:
        # A product has a real link, so that it can be opened in a new tab.
        address = f"{self._link.address}?{urlencode([*self._link.fields, ('action', _click_on(node))])}"
        visited = " data-visited" if self._is_visited(node) else ""
        return f'<a class="product-link" href="{escape(address)}"{visited}>{text}</a>'

    def _option(self, node: Node, text: str) -> str:
        return self._choice(node, text, node.group, self._page.is_chosen(node))

    def _choice(self, node: Node, text: str, group: str | None, is_chosen: bool) -> str:
        number = self._group_numbers.setdefault(group, len(self._group_numbers))
        radio = (
            f'<input type="radio" form="clicks" name="choices.{number}" value="{escape(_click_on(node))}" '
            f'autocomplete="off" tabindex="-1" aria-hidden="true"{" checked" if is_chosen else ""}>'
        )
        button = f'<button {self._attributes(node)} aria-pressed="{str(is_chosen).lower()}">{text}</button>'
        return f'<div class="choice">{radio}{button}</div>'

    def _attributes(self, node: Node) -> str:
        attributes = f'form="clicks" name="action" value="{escape(_click_on(node))}"'
        return f"{attributes} autofocus" if node == self._focused else attributes


def _empty_place(button: str) -> str:
    return f'<span class="btn absent">{escape(button)}</span>'


def _click_on(node: Node) -> str:
    return well_formed(f"click[{node.text.lower()}]")


def _has_no_results(page: Page) -> bool:
    # A subclass's text page lists its products as plain buttons.
    if page.kind != RESULTS or isinstance(page, TextPage):
        return False
    return all(node.role != PRODUCT for node in page.targets.values())


def _notice_html(notice: Notice | None, *, takes_focus: bool) -> Markup:
    if notice is None:
        return Markup()
    kind = "notice warning" if notice.is_warning else "notice"
    focus = Markup(' tabindex="-1" autofocus') if takes_focus else ""
    return Markup('<p class="{}" role="status"{}>{}</p>').format(kind, focus, notice.text)


class TaskFrame:
    """Shows a person's task with a link home, the steps left, the words searched for, and notices."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._suite = episodes.suite
        self._browsing = episodes.hooks.browsing

    def page(self, stored: StoredEpisode, at: int, outcome: str | None = None) -> Response:
        """The page as it stood after `at` steps. `outcome` is that of the click which has just led to it, if any.

        Showing it changes nothing.
        """
        latest = stored.action_count
        state = stored.episode.state
        notice = Notice(REFUSALS[outcome], is_warning=True) if outcome in REFUSALS else None
        if stored.episode.over:
            if notice is None and at < latest:
                notice = _OVER
            return self._render(stored, state, latest, notice)

        history = EpisodeHistory(self._episodes, stored)
        at = min(at, latest)
        focused = None
        route = self._browsing.route(state, history.states[at])
        if route is None:
            at = latest
            notice = notice or _NO_WAY_BACK
        elif outcome == CARRIED_OUT and at == latest > 0:
            before, after = history.around(at)
            notice = self._browsing.notice(before, after)
            focused = self._focus(before, after, history.actions[-1].action, notice)
        for action in route or []:
            state = self._suite.step(state, action)
        if outcome == "invalid" and (reason := self._browsing.refusal(state)):
            notice = Notice(reason, is_warning=True)
        return self._render(stored, state, at, notice, focused, self._typed_query(state, history))

    def _typed_query(self, state: Any, history: EpisodeHistory) -> str | None:
        """The search that led to the page, in the person's own spelling where that is known."""
        query = self._browsing.query(state)
        for logged in reversed(history.actions):
            if logged.typed and read_action(logged.action)[1] == query:
                return logged.typed
        return query

    def _focus(self, before: Any, after: Any, action: str, notice: Notice | None) -> str | None:
        """The button that was clicked, if it is still on its page and another press would harm nothing else."""
        page = self._suite.page(after)
        _, name = read_action(action)
        if page.kind != self._suite.page(before).kind or name not in page.targets:
            return None
        if self._browsing.is_choice(before, after) or self._browsing.is_repeatable(page.targets[name].text):
            return name
        return name if notice and notice.is_warning else None

    def _render(
        self,
        stored: StoredEpisode,
        state: Any,
        at: int,
        notice: Notice | None,
        focused: str | None = None,
        query: str | None = None,
    ) -> Response:
        episode = stored.episode
        page = self._suite.page(state)
        fields = (("at", str(at)), ("load", secrets.token_hex(8)), ("digest", str(page_digest(page))))
        link = Link(session_path(stored.id), "post", fields)
        # A notice never floats, or it would hide a control. A warning stands where the person is looking.
        above = _notice_html(notice, takes_focus=focused is None)
        beside_focus = Markup()
        if focused and notice and notice.is_warning:
            beside_focus = above
            above = Markup()
        writer = _PersonsWriter(page, state, self._browsing, link, focused, str(beside_focus))
        receipt = self._browsing.receipt(state) if episode.over else None
        blocks = page.blocks if receipt is None else receipt
        content = "".join(writer.group(block.group) for block in blocks if block.group.kind != "notice")
        needs_verdict = episode.over and all(block.group.kind != "reward" for block in blocks)
        return render(
            "task.html",
            task=episode.task,
            kind=page.kind,
            content=Markup(content),
            notice=above,
            verdict=self._suite.outcome(state) if needs_verdict else None,
            has_no_results=_has_no_results(page),
            query=query,
            is_retry=self._episodes.store.finished_tasks.is_retry(stored),
            steps_left=None if episode.over else (episode.rules.max_steps or 0) - episode.steps,
            latest=session_path(stored.id, stored.action_count) if at < stored.action_count else None,
            result=result_path(stored.id) if episode.over else None,
            # A page without buttons is a tool's reply, and the person types the next call.
            tools=None if page.targets or episode.over else self._suite.tools,
            instruction=None if episode.instruction in page.text else episode.instruction,
            help=self._suite.help,
            link=link,
        )
