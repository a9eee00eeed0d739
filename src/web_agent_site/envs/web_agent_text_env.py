"""The original's text environment, over shopfloor's `step`."""

from __future__ import annotations

import warnings
from collections import deque
from itertools import zip_longest
from typing import Any, ClassVar

from shopfloor.core.nodes import SEPARATOR, Node
from shopfloor.core.page import OBSERVATION_MODES
from shopfloor.core.progress import Progress
from shopfloor.core.settings import require_count
from shopfloor.errors import UsageError, require_choice
from shopfloor.integrations.envs import argument_names, available_actions
from shopfloor.storefront.state import DONE, ITEM, START
from web_agent_site._browser import SimBrowser
from web_agent_site._goals import GoalFilter
from web_agent_site._notices import notice, watch_module
from web_agent_site._old_gym import OldGymEnv
from web_agent_site._packs import PathName
from web_agent_site._server import BASE_URL, SimServer
from web_agent_site._settings import wants_progress
from web_agent_site.engine.engine import init_search_engine, load_products, parse_action
from web_agent_site.engine.goal import get_goals, get_reward
from web_agent_site.utils import DEFAULT_FILE_PATH

# The functions are here because forks import or replace them on this module.
__all__ = [
    "SimServer",
    "WebAgentTextEnv",
    "get_goals",
    "get_reward",
    "init_search_engine",
    "load_products",
    "parse_action",
]


class WebAgentTextEnv(OldGymEnv):
    """The original's text environment, with its keywords, its attributes and its `step` of four values.

    Args:
        observation_mode: `html`, `text`, `text_rich` or `url`.
        file_path: A product file in WebShop's format. By default, an installed pack is used.
        server: The `server` of another environment, to share its shop and sessions.
        filter_goals: A function of a goal's index and the goal, which returns whether to keep it.
        limit_goals: How many goals to draw by weight. With -1, all are kept.
        num_products: How many records to keep from the start of the catalogue.
        human_goals: Whether to use the goals that people wrote, in place of the synthetic ones.
        show_attrs: Whether product pages have the Attributes button.
        attr_path: The attribute file. By default it is found beside `file_path`.
        seed: Replaces 233 as the seed of the prices and of the order of goals, and also seeds the draws of `reset`.
        session: The first session, as for `reset`.
        session_prefix: Text that is put before the name of each session.
        num_prev_obs: How many earlier pages an observation includes.
        num_prev_actions: How many earlier actions an observation includes.
        get_image: Whether to load the original's image features at once.
        reward: `classic`, `strict` or `strict-graded`. The default is `SHOPFLOOR_REWARD`, if that is set.
        protocol: A protocol, which sets the pack and the goals. The default is `SHOPFLOOR_PROTOCOL`, if that is set.
    """

    # Subclasses give `reset` and `get_available_actions` other signatures, so nothing here calls either. They also set
    # attributes of their own, hence the mangled names.

    _server_class: ClassVar[type[SimServer]] = SimServer

    def __init__(
        self,
        observation_mode: str = "html",
        file_path: PathName | None = DEFAULT_FILE_PATH,
        server: SimServer | None = None,
        *,
        filter_goals: GoalFilter | None = None,
        limit_goals: int | None = -1,
        num_products: int | None = None,
        human_goals: bool | int | None = None,
        show_attrs: bool = False,
        attr_path: PathName | None = None,
        seed: int | None = None,
        session: int | str | None = None,
        session_prefix: str | None = None,
        num_prev_obs: int | None = 0,
        num_prev_actions: int | None = 0,
        get_image: bool | int | None = False,
        reward: str | None = None,
        protocol: str | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            known = ", ".join(argument_names(WebAgentTextEnv))
            warnings.warn(f"WebAgentTextEnv ignores {', '.join(unknown)}. It takes: {known}.", stacklevel=2)
        self.observation_mode = require_choice("observation mode", observation_mode, OBSERVATION_MODES)
        self.file_path = file_path
        self.session_prefix = session_prefix
        self.num_prev_obs = require_count("num_prev_obs", num_prev_obs or 0, least=0)
        self.num_prev_actions = require_count("num_prev_actions", num_prev_actions or 0, least=0)
        self.__has_info = wants_progress()
        if server is None:
            server = self._server_class(
                BASE_URL, file_path, filter_goals, limit_goals, num_products, human_goals, show_attrs,
                attr_path=attr_path, seed=seed, reward=reward, protocol=protocol,
            )  # fmt: skip
        elif not isinstance(server, SimServer):
            raise UsageError(f"server is another env's `server`, a SimServer or None, not {server!r}.")
        else:
            server._require_settings(reward, protocol, seed)
        self.server = server
        self.base_url = BASE_URL
        self.browser = self.__browser = SimBrowser()
        self.__begin(session, None)
        if get_image:
            # Missing files should stop the run now, not at its first item page.
            WebAgentTextEnv.get_image(self)

    def reset(self, session: int | str | None = None, instruction_text: str | None = None) -> tuple[str, Any]:
        """Start on a goal's index, or on the goal that any other name draws.

        As in the original, `instruction_text` sets the attribute of that name and leaves the goal and the pages alone.
        """
        page = self.__begin(session, instruction_text)
        if instruction_text not in (None, self.__episode.instruction, self.get_instruction_text()):
            notice(
                "reset(instruction_text=...) changes no goal, page or reward, here as in the original. To play another "
                'goal, give its index as session, or assign it to env.server.user_sessions[env.session]["goal"].'
            )
        return page, self.__info(is_purchase=False)

    def step(self, action: str) -> tuple[str, float, bool, Any]:
        """Take an action, and give the page, the reward, whether it was a purchase, and the info.

        The info is None, unless `SHOPFLOOR_PROGRESS` is 1.
        """
        state = self.__episode.advance(action, self.server.assigned_instruction_text)
        shown = self.observation
        if self.num_prev_obs or self.num_prev_actions:
            shown = self.__after_history(action, shown)
        reward = state.reward if state.done else 0.0
        return shown, reward, state.done, self.__info(is_purchase=state.done)

    def progress(self, steps_left: int | None = None) -> Progress:
        """How far the episode has come, and the best that it can still do. It tells of the hidden goal.

        The env has no step limit. Give `steps_left` to plan within that of your own loop.
        """
        if steps_left is not None:
            steps_left = require_count("steps_left", steps_left, least=0)
        return self.__episode.progress(self.observation_mode, steps_left)

    def get_available_actions(self) -> dict[str, Any]:
        """The page's `has_search_bar` and `clickables`."""
        return available_actions(self.__episode.page())

    def get_instruction_text(self) -> str:
        """The instruction, after the label that the current page gives it."""
        # Only the start page has a space after the label. The done page has no instruction.
        label = "Instruction: " if self.__episode.state.view in (START, DONE) else "Instruction:"
        return label + self.__episode.instruction

    def get_image(self) -> Any:
        """The features of the product's picture on an item page, as a torch vector; zeros elsewhere."""
        from shopfloor.data.image_features import image_features

        pack = self.__episode.shop.pack
        state = self.__episode.state
        picture = pack.product(state.asin or "").image if state.view == ITEM else None
        return image_features(pack).of(picture)

    @property
    def observation(self) -> str:
        """The current page, in the env's observation mode."""
        return self.__episode.page().view(self.observation_mode)

    @property
    def state(self) -> dict[str, str]:
        """The current page's `url` and `html`, and the `instruction_text`."""
        page = self.__episode.page()
        return {"url": page.url, "html": page.html, "instruction_text": self.instruction_text}

    @property
    def text_to_clickable(self) -> dict[str, Node]:
        """What the page offers to click, by its text in lower case."""
        return dict(self.__episode.page().targets)

    def render(self, mode: str = "human") -> Any:
        """Does nothing, as in the original."""

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        self.session = self.server.user_sessions.add(self.__episode)

    def __begin(self, session: int | str | None, instruction_text: str | None) -> str:
        prefix = "" if self.session_prefix is None else str(self.session_prefix)
        self.__episode = self.__browser.episode = self.server._start(session, prefix)
        self.session = self.server.user_sessions.add(self.__episode)
        self.instruction_text = self.get_instruction_text() if instruction_text is None else instruction_text
        page = self.observation
        self.__pages = deque([page], maxlen=self.num_prev_obs)
        self.__actions: deque[str] = deque(maxlen=self.num_prev_actions)
        return page

    def __info(self, *, is_purchase: bool) -> dict[str, Any] | None:
        if not self.__has_info:
            return None
        progress = self.__episode.progress(self.observation_mode, None)
        # Forks log the last parts that they see, at the top level, so only a purchase has them there.
        parts = progress.reward_parts if is_purchase else {}
        return {**parts, "progress": progress.to_json()}

    def __after_history(self, action: str, page: str) -> str:
        self.__actions.append(str(action))
        turns = zip_longest(reversed(self.__actions), reversed(self.__pages))
        newest_first = [page, *(text for turn in turns for text in turn if text is not None)]
        self.__pages.append(page)
        return SEPARATOR.join(reversed(newest_first))


watch_module(__name__)
