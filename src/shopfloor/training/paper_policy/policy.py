"""The paper's policy at play: the search model writes queries, and the choice model picks among candidates."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from shopfloor.agents.models.device import choose_device
from shopfloor.core.page import Page
from shopfloor.data.image_features import ImageFeatures
from shopfloor.errors import DataError, require_extra
from shopfloor.training.paper_policy.choice_model import IMAGE_WIDTH, ChoiceModel, Scores
from shopfloor.training.paper_policy.observations import Choice, click_choice, search_choice
from shopfloor.training.paper_policy.search_model import SearchModel

if TYPE_CHECKING:
    import torch
else:
    torch = require_extra("torch", "local")

_PAGES_AT_ONCE = 32
_MOST_REMEMBERED_INSTRUCTIONS = 20_000


class Situation(NamedTuple):
    """All that the policy is given to choose an action."""

    instruction: str
    page: Page
    # The source of this turn's random draws.
    generator: random.Random

    @classmethod
    def of(cls, instruction: str, page: Page, seed: int, turn: int) -> Situation:
        """A turn of the episode that has this seed."""
        return cls(instruction, page, random.Random(f"{seed} {turn}"))


class Pick(NamedTuple):
    """The candidates of a turn, and the place of the one that was taken."""

    choice: Choice
    place: int

    @property
    def action(self) -> str:
        """The action as the shop takes it."""
        return self.choice.candidates[self.place].action


@dataclass
class PaperPolicy:
    """The two models, and how they are used."""

    choice_model: ChoiceModel
    # Without one, the policy searches for the whole instruction.
    search_model: SearchModel | None
    # With 1, the best query is taken. With more, the choice model picks among that many and the instruction.
    search_candidates: int = 1
    bfloat16: bool = False
    images: ImageFeatures | None = None
    _queries: dict[str, list[str]] = field(default_factory=dict, init=False, repr=False)

    @property
    def networks(self) -> torch.nn.ModuleDict:
        """Its networks, as `choice` and `search`."""
        networks = torch.nn.ModuleDict({"choice": self.choice_model})
        if self.search_model:
            networks["search"] = self.search_model.network
        return networks

    @property
    def device(self) -> torch.device:
        """Where its weights are."""
        return self.choice_model.linear_1.weight.device

    @property
    def reads_images(self) -> bool:
        """Whether the choice model has a layer for image features."""
        return self.choice_model.image_linear is not None

    def move_to(self, device: str | None) -> None:
        """Put the weights on a device such as `cuda:1`. None takes CUDA, else Apple's GPU, else the CPU."""
        self.networks.to(choose_device(device))
        if self.bfloat16 and self.device.type == "cpu":
            # There, the fused kernel's backward pass is slower than plain products of matrices.
            self.choice_model.bert.set_attn_implementation("eager")

    def use_images(self, features: ImageFeatures | None) -> None:
        """Give these features to the choice model, if it has a layer for them."""
        self.images = features if self.reads_images else None
        if self.images and (width := len(self.images.of(None))) != IMAGE_WIDTH:
            raise DataError(f"The image features have {width} numbers each, not {IMAGE_WIDTH}. Use the original's.")

    def forget_queries(self) -> None:
        """Have each instruction's queries written anew, as is needed once the search model has changed."""
        self._queries.clear()

    def pick(self, situations: Sequence[Situation], temperature: float = 1.0) -> list[Pick]:
        """An action for each situation, drawn from the softmax. At a temperature of 0 the best is taken."""
        with torch.no_grad():
            choices = self._choices(situations)
            open_choices = [choice for choice in choices if len(choice.candidates) > 1]
            scores = dict(zip(open_choices, self._scores_at_play(open_choices), strict=True))
        return [
            Pick(choice, _draw(scores[choice], temperature, situation.generator) if choice in scores else 0)
            for situation, choice in zip(situations, choices, strict=True)
        ]

    def scores(self, choices: Sequence[Choice]) -> list[Scores]:
        """The choice model's scores, in one pass."""
        images = None
        if self.images:
            images = torch.stack([self.images.of(choice.picture) for choice in choices]).float()
        scores: list[Scores] = self.choice_model(choices, images, bfloat16=self.bfloat16)
        return scores

    def _scores_at_play(self, choices: Sequence[Choice]) -> list[Scores]:
        # A CPU gains nothing from a batch of pages, and in bfloat16 a batch's other rounding would change actions.
        size = 1 if self.bfloat16 or self.device.type == "cpu" else _PAGES_AT_ONCE
        return [each for first in range(0, len(choices), size) for each in self.scores(choices[first : first + size])]

    def _choices(self, situations: Sequence[Situation]) -> list[Choice]:
        self._write_queries([situation.instruction for situation in situations if situation.page.has_search_bar])
        return [
            search_choice(page, self._queries[instruction]) if page.has_search_bar else click_choice(page, generator)
            for instruction, page, generator in situations
        ]

    def _write_queries(self, instructions: Sequence[str]) -> None:
        if len(self._queries) > _MOST_REMEMBERED_INSTRUCTIONS:
            self.forget_queries()
        new = [instruction for instruction in dict.fromkeys(instructions) if instruction not in self._queries]
        written: list[list[str]] = [[] for _ in new]
        if new and self.search_model:
            written = self.search_model.queries(new, self.search_candidates)
        for instruction, beams in zip(new, written, strict=True):
            # The shop takes no empty search.
            queries = [query for query in beams if query]
            if self.search_candidates > 1 or not queries:
                queries.append(instruction.lower())
            self._queries[instruction] = queries


def _draw(scores: Scores, temperature: float, generator: random.Random) -> int:
    values = scores.log_probabilities.cpu().double()
    if temperature == 0:
        return int(values.argmax())
    weights = ((values - values.max()) / temperature).exp().tolist()
    return generator.choices(range(len(weights)), weights)[0]
