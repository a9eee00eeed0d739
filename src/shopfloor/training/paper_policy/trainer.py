"""Training the paper's policy: imitation of a teacher or of a run's episodes, and actor-critic."""

from __future__ import annotations

import random
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from shopfloor.core.actions import read_action
from shopfloor.core.episode import Episode
from shopfloor.data.image_features import find_image_features
from shopfloor.errors import EmptySplitError, ShopfloorWarning, UsageError, require_extra
from shopfloor.evaluation.agent_loop import episode_seed
from shopfloor.training.checkpoint import MOMENTS, Checkpoint, digest_of
from shopfloor.training.config import TaskPool, TrainingConfig
from shopfloor.training.demonstrations import Demonstrations
from shopfloor.training.loop import EpisodeScore, draw_seed
from shopfloor.training.paper_policy import weights
from shopfloor.training.paper_policy.choice_model import Scores
from shopfloor.training.paper_policy.observations import Choice, click_choice
from shopfloor.training.paper_policy.policy import PaperPolicy, Pick, Situation
from shopfloor.training.paper_policy.search_data import SearchExample, for_training, people_queries
from shopfloor.training.paper_policy.search_model import PRETRAINED

if TYPE_CHECKING:
    import torch
else:
    torch = require_extra("torch", "local")

# Gradients are summed over passes of this many pages or queries, which bounds the memory that a batch needs.
_EXAMPLES_AT_ONCE = 8
# In imitation the rates rise over this share of the updates, and then fall evenly to 0.
_WARM_UP_SHARE = 0.03
_IMITATION_GRADIENT_NORM = 1.0
# The paper's actor-critic. Its value loss and its entropy bonus each have a weight of 1.
_REWARD_SCALE = 10
_DISCOUNT = 0.9
_RL_GRADIENT_NORM = 10.0
_BACK = "click[back to search]"
_NO_IMAGE_LAYER = "The weights to start from have no layer for image features, so the policy trains without them."

Example = TypeVar("Example")


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """The settings that both methods have. Each is a flag of `shopfloor train`."""

    # None stands for the paper's, or for that of the checkpoint that the training starts from.
    encoder: str | None = None
    search_model: str | None = None
    # The authors' imitation weights, to start from in place of a pretrained encoder.
    choice_model: str | None = None
    search_candidates: int
    tasks_per_update: int = 4
    learning_rate: float
    bfloat16: bool = False


@dataclass(frozen=True, kw_only=True)
class ImitationSettings(PaperSettings):
    """The settings of imitation, with the paper's as defaults."""

    search_candidates: int = 1
    learning_rate: float = 2e-5
    search_learning_rate: float = 5e-5
    # How often the teacher acts. In the other turns the policy does, and is shown the way on from its mistakes.
    teacher_share: float = 1.0
    no_dropout: bool = False
    min_reward: float = 0.0
    # The rates fall until then.
    updates: int


@dataclass(frozen=True, kw_only=True)
class ActorCriticSettings(PaperSettings):
    """The settings of RL, with the paper's as defaults."""

    search_candidates: int = 10
    learning_rate: float = 1e-5


class _PaperTrainer(ABC):
    """What both methods share: the policy under Adam, its episodes, and its checkpoints."""

    def __init__(self, config: TrainingConfig, settings: PaperSettings, device: str | None) -> None:
        self.config = config
        self._settings = settings
        self._device = device
        self._images = find_image_features(config.shop.pack)
        # What the user should know of the training.
        self.notices = [] if self._images else ["No image features were found, so the policy trains without them."]

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that a resumed training must repeat."""
        return {"policy": "paper", "image_features": self._images is not None, **asdict(self._settings)}

    def start(self, checkpoint: Checkpoint | None, seed: int) -> None:
        """Take up a checkpoint, or pretrained models under new layers."""
        is_resumed = checkpoint is not None and bool(checkpoint.training)
        policy = self._new_policy(seed) if checkpoint is None else weights.policy_of_checkpoint(checkpoint)
        self._policy = policy
        if checkpoint and not is_resumed and self._settings.search_model:
            policy.search_model = weights.load_search_model(self._settings.search_model)
        # Saving a tokenizer again would change its bytes, and so the checksum.
        self._files = weights.files_in(checkpoint) if checkpoint and is_resumed else weights.model_files(policy)
        policy.search_candidates = self._settings.search_candidates
        policy.bfloat16 = self._settings.bfloat16
        policy.use_images(self._images)
        if self._images and not policy.reads_images:
            warnings.warn(_NO_IMAGE_LAYER, ShopfloorWarning, stacklevel=2)
        policy.move_to(self._device)
        self._optimizers = {
            name: torch.optim.Adam(network.parameters(), fused=True) for name, network in policy.networks.items()
        }
        if checkpoint:
            self._restore_moments(checkpoint)

    def update(self, number: int, generator: np.random.Generator) -> list[EpisodeScore]:
        """Collect a batch of episodes, and take one step on each network that learns."""
        with weights.seeded(draw_seed(generator)):
            try:
                return [_score(episode) for episode in self._update(number, generator)]
            except torch.OutOfMemoryError as error:
                raise UsageError("The training ran out of memory. Use smaller models, or --device cpu.") from error

    def evaluate(self) -> list[EpisodeScore]:
        """Play the eval tasks, with the draws that they have in a run."""
        tasks = self.config.eval_tasks
        seeds = [episode_seed(self.config.shop.spec.seed, task, 1) for task in tasks]
        return [_score(episode) for episode, _ in self._play(tasks, seeds)]

    def checkpoint(self, training: dict[str, Any]) -> Checkpoint:
        """Both models and Adam's state."""
        moments = {
            f"{moment}.{name}": tensor
            for name, parameter in self._policy.networks.named_parameters()
            for moment, tensor in self._state_of(name).get(parameter, {}).items()
        }
        arrays = weights.arrays_of(weights.stored_tensors(self._policy)) | self._files
        policy = {"paper": weights.policy_settings(self._policy)}
        return Checkpoint(policy, arrays, self.config.max_turns, training, weights.arrays_of(moments))

    @abstractmethod
    def _update(self, number: int, generator: np.random.Generator) -> list[Episode[Any]]:
        """Learn from a batch, and give its episodes."""

    def _new_policy(self, seed: int) -> PaperPolicy:
        settings = self._settings
        with weights.seeded(seed):
            if settings.choice_model:
                choice_model = weights.authors_choice_model(weights.AUTHORS_AGENTS["paper-il"], settings.choice_model)
            else:
                choice_model = weights.new_choice_model(settings.encoder or weights.ENCODER, images=bool(self._images))
            return PaperPolicy(choice_model, weights.load_search_model(settings.search_model or PRETRAINED))

    def _state_of(self, name: str) -> Any:
        """The state of the optimizer that has the weights of this name."""
        return self._optimizers[name.partition(".")[0]].state

    def _restore_moments(self, checkpoint: Checkpoint) -> None:
        for name, parameter in self._policy.networks.named_parameters():
            if f"step.{name}" in checkpoint.moments:
                arrays = {moment: checkpoint.moments[f"{moment}.{name}"] for moment in MOMENTS}
                state = {moment: torch.tensor(array, device=parameter.device) for moment, array in arrays.items()}
                self._state_of(name)[parameter] = state

    def _play(self, tasks: Sequence[int], seeds: Sequence[int]) -> list[tuple[Episode[Any], list[Pick]]]:
        """An episode of each task, with its turns. All episodes take each turn together."""
        episodes = [Episode(self.config.shop, task, self.config.rules) for task in tasks]
        picks: list[list[Pick]] = [[] for _ in tasks]
        while playing := [place for place, episode in enumerate(episodes) if not episode.over]:
            situations = [_situation(episodes[place], seeds[place]) for place in playing]
            for place, pick in zip(playing, self._policy.pick(situations), strict=True):
                picks[place].append(pick)
                episodes[place].step(pick.action)
        return list(zip(episodes, picks, strict=True))

    def _descend(
        self,
        network: str,
        examples: Sequence[Example],
        summed_loss: Callable[[Sequence[Example]], torch.Tensor],
        rate: float,
        most_norm: float,
    ) -> None:
        """Take one step of Adam on the mean loss of some examples."""
        if not examples:
            return
        for first in range(0, len(examples), _EXAMPLES_AT_ONCE):
            torch.autograd.backward(summed_loss(examples[first : first + _EXAMPLES_AT_ONCE]) / len(examples))
        norm = torch.nn.utils.clip_grad_norm_(self._policy.networks[network].parameters(), most_norm)
        if not norm.isfinite():
            raise UsageError(f"The {network} model's gradient is no longer finite. Train with a lower learning rate.")
        optimizer = self._optimizers[network]
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()


class _Lesson(NamedTuple):
    """A page's candidates, and the places of those that are right."""

    choice: Choice
    places: list[int]


class _Lessons:
    """What a batch of demonstrations teaches each model."""

    def __init__(self) -> None:
        self.clicks: list[_Lesson] = []
        self.searches: list[SearchExample] = []

    def add(self, situation: Situation, advised: Sequence[str]) -> None:
        """Note that any of these actions is right. The first says whether to search, and for what."""
        name, argument = read_action(advised[0])
        if name == "search":
            self.searches.append(SearchExample(situation.instruction, argument))
            return
        clicks = [f"click[{read_action(action)[1]}]" for action in advised]
        choice = click_choice(situation.page, situation.generator, clicks)
        if places := [place for place, candidate in enumerate(choice.candidates) if candidate.action in clicks]:
            self.clicks.append(_Lesson(choice, places))


class PaperImitation(_PaperTrainer):
    """Cross-entropy on demonstrated clicks for the choice model, and on demonstrated queries for the search model.

    Without a run's `demonstrations`, the teacher is `Episode.progress`. `queries` is a file of people's queries, which
    the search model then learns in place of the demonstrations' own.
    """

    _settings: ImitationSettings

    def __init__(
        self,
        config: TrainingConfig,
        settings: ImitationSettings,
        demonstrations: Demonstrations,
        queries: Path | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__(config, settings, device)
        if demonstrations.show_attrs and not config.shop.spec.show_attrs:
            raise UsageError("The run's shop has the Attributes page, which its actions may open. Add --show-attrs.")
        self._actions = demonstrations.actions
        self._pool = TaskPool(config.shop, demonstrations.tasks)
        self._queries: list[SearchExample] = []
        if queries:
            examples = people_queries(queries)
            self._queries = for_training(examples, _held_out_instructions(config))
            if not self._queries:
                raise UsageError(f"All queries in {queries} are for test or eval goals. Give a file with others.")
            left_out = len(examples) - len(self._queries)
            self.notices.append(f"Of {len(examples):,} queries, {left_out:,} of test or eval goals are left out.")

    @property
    def settings(self) -> dict[str, Any]:
        """Those of both methods, and whom it learns from."""
        return {
            "method": "imitation",
            "demonstrations": digest_of({}, self._actions) if self._actions else "teacher",
            "queries": digest_of({}, self._queries) if self._queries else None,
            **super().settings,
        }

    def _update(self, number: int, generator: np.random.Generator) -> list[Episode[Any]]:
        settings = self._settings
        lessons = _Lessons()
        demonstrate = self._replay if self._actions else self._follow_teacher
        tasks = self._pool.draw(generator, settings.tasks_per_update)
        episodes = [demonstrate(task, draw_seed(generator), lessons) for task in tasks]
        if self._queries:
            lessons.searches = random.Random(draw_seed(generator)).choices(self._queries, k=len(tasks))
        self._learn(lessons, min((number + 1) / (_WARM_UP_SHARE * settings.updates), 1 - number / settings.updates))
        return episodes

    def _replay(self, task: int, seed: int, lessons: _Lessons) -> Episode[Any]:
        """One of the run's episodes of the task, whatever its length."""
        assert self._actions is not None
        episode = Episode(self.config.shop, task)
        for action in random.Random(seed).choice(self._actions[task]):
            situation = _situation(episode, seed)
            if episode.step(action).observation.valid:
                lessons.add(situation, [action])
        return episode

    def _follow_teacher(self, task: int, seed: int, lessons: _Lessons) -> Episode[Any]:
        episode = Episode(self.config.shop, task, self.config.rules)
        generator = random.Random(seed)
        if (episode.progress().best_reward or 0.0) < self._settings.min_reward:
            return episode
        while not episode.over and (advised := _advice(episode)):
            situation = _situation(episode, seed)
            lessons.add(situation, advised)
            if situation.page.has_search_bar or generator.random() < self._settings.teacher_share:
                episode.step(advised[0])
            else:
                episode.step(self._policy.pick([situation])[0].action)
        return episode

    def _learn(self, lessons: _Lessons, share_of_rate: float) -> None:
        settings = self._settings
        policy = self._policy
        policy.networks.train(not settings.no_dropout)
        rate = settings.learning_rate * share_of_rate
        self._descend("choice", lessons.clicks, self._click_loss, rate, _IMITATION_GRADIENT_NORM)
        if policy.search_model and settings.search_learning_rate:
            rate = settings.search_learning_rate * share_of_rate
            self._descend("search", lessons.searches, self._search_loss, rate, _IMITATION_GRADIENT_NORM)
            policy.forget_queries()
        policy.networks.eval()

    def _click_loss(self, lessons: Sequence[_Lesson]) -> torch.Tensor:
        scores = self._policy.scores([lesson.choice for lesson in lessons])
        right = [
            each.log_probabilities[lesson.places].logsumexp(0) for each, lesson in zip(scores, lessons, strict=True)
        ]
        return -torch.stack(right).sum()

    def _search_loss(self, examples: Sequence[SearchExample]) -> torch.Tensor:
        policy = self._policy
        assert policy.search_model is not None
        instructions = [example.instruction for example in examples]
        with torch.autocast(policy.device.type, torch.bfloat16, enabled=policy.bfloat16):
            return policy.search_model.loss(instructions, [example.query for example in examples]) * len(examples)


class _Experience(NamedTuple):
    """A turn, and the discounted return that followed it."""

    pick: Pick
    discounted_return: float


class PaperActorCritic(_PaperTrainer):
    """The policy gradient on the choice model, with its value head as the baseline. The search model is frozen."""

    def __init__(self, config: TrainingConfig, settings: ActorCriticSettings, device: str | None = None) -> None:
        super().__init__(config, settings, device)
        self._pool = TaskPool(config.shop, config.train_tasks)

    @property
    def settings(self) -> dict[str, Any]:
        """Those of both methods, and this one's name."""
        return {"method": "rl", **super().settings}

    def _update(self, number: int, generator: np.random.Generator) -> list[Episode[Any]]:
        # Queries that were written in another batch might differ by rounding from those of a resumed training.
        self._policy.forget_queries()
        tasks = self._pool.draw(generator, self._settings.tasks_per_update)
        played = self._play(tasks, [draw_seed(generator) for _ in tasks])
        experiences = [
            _Experience(pick, _REWARD_SCALE * _score(episode).reward * _DISCOUNT ** (len(picks) - turn))
            for episode, picks in played
            for turn, pick in enumerate(picks, start=1)
            if len(pick.choice.candidates) > 1
        ]
        self._descend("choice", experiences, self._loss, self._settings.learning_rate, _RL_GRADIENT_NORM)
        return [episode for episode, _ in played]

    def _loss(self, experiences: Sequence[_Experience]) -> torch.Tensor:
        scores = self._policy.scores([experience.pick.choice for experience in experiences])
        return torch.stack([_turn_loss(*turn) for turn in zip(scores, experiences, strict=True)]).sum()


def _turn_loss(scores: Scores, experience: _Experience) -> torch.Tensor:
    log_probabilities = scores.log_probabilities
    advantage = experience.discounted_return - scores.value
    # As in the paper's code, a mean over the candidates and not their sum.
    entropy = -(log_probabilities * log_probabilities.exp()).mean()
    return -log_probabilities[experience.pick.place] * advantage.detach() + advantage**2 - entropy


def _advice(episode: Episode[Any]) -> list[str]:
    """The teacher's next action, and those of its later ones that could as well come now, such as a second option.

    Other best actions are left out: they include wrong options that the reward happens to accept.
    """
    best = episode.progress().best_actions or ()
    plan = []
    ahead = episode.fork()
    while not ahead.over and (actions := ahead.progress().best_actions):
        plan.append(actions[0])
        ahead.step(actions[0])
    advised = [action for action in plan if action in best]
    # The shop takes a search on any page, but the policy is offered one only where there is a search bar.
    if advised and read_action(advised[0])[0] == "search" and not episode.page.has_search_bar:
        return [_BACK]
    return advised


def _situation(episode: Episode[Any], seed: int) -> Situation:
    return Situation.of(episode.instruction, episode.page, seed, episode.steps)


def _score(episode: Episode[Any]) -> EpisodeScore:
    if not episode.terminated:
        return EpisodeScore(0.0, False, episode.steps)
    return EpisodeScore(episode.state.reward, episode.suite.outcome(episode.state).success, episode.steps)


def _held_out_instructions(config: TrainingConfig) -> list[str]:
    tasks = list(config.eval_tasks)
    for split in ("test", "eval"):
        with suppress(EmptySplitError):
            tasks += config.shop.split(split)
    return [config.shop.tasks[task].instruction for task in tasks]
