"""The model: one small network that scores each candidate action from its row of features."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from shopfloor.errors import require_extra
from shopfloor.training.checkpoint import Checkpoint
from shopfloor.training.feature_policy.features import FEATURES

if TYPE_CHECKING:
    import torch
else:
    torch = require_extra("torch", "train")

Weights = dict[str, NDArray[np.float32]]

_WIDTH = 64
_LAYERS = {"first": (_WIDTH, len(FEATURES)), "second": (_WIDTH, _WIDTH), "score": (1, _WIDTH)}
SHAPES = {
    f"{layer}.{part}": shape
    for layer, (outputs, inputs) in _LAYERS.items()
    for part, shape in (("weight", (outputs, inputs)), ("bias", (outputs,)))
}
# Adam's two running means for each array.
_MOMENTS = ("exp_avg", "exp_avg_sq")
MOMENT_SHAPES = {f"{moment}.{name}": shape for moment in _MOMENTS for name, shape in SHAPES.items()}


def initial_weights(seed: int) -> Weights:
    """Random hidden layers under a last layer of zeros, so that an untrained policy prefers nothing."""
    generator = np.random.default_rng(seed)
    weights = {name: np.zeros(shape, np.float32) for name, shape in SHAPES.items()}
    for name in ("first.weight", "second.weight"):
        inputs = SHAPES[name][-1]
        weights[name][:] = generator.normal(0, (2 / inputs) ** 0.5, SHAPES[name])
    return weights


def weights_of(checkpoint: Checkpoint) -> Weights:
    """A checkpoint's weights, if they are this network's."""
    shapes = {name: array.shape for name, array in checkpoint.weights.items()}
    if checkpoint.policy != {"features": list(FEATURES)} or shapes != SHAPES:
        raise checkpoint.damaged("its weights are not those of this network")
    return checkpoint.weights


def score(parameters: Mapping[str, torch.Tensor], rows: torch.Tensor) -> torch.Tensor:
    """The network's score for each row of features."""

    def layer(name: str, inputs: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.linear(inputs, parameters[f"{name}.weight"], parameters[f"{name}.bias"])

    hidden = layer("first", rows).relu()
    hidden = layer("second", hidden).relu()
    return layer("score", hidden).squeeze(1)


class ActionScorer:
    """The network at play. Double precision keeps a choice from turning on how a machine or a batch orders its sums."""

    def __init__(self, weights: Weights) -> None:
        self._parameters = {name: torch.tensor(array, dtype=torch.float64) for name, array in weights.items()}

    def __call__(self, turns: Sequence[NDArray[np.float32]]) -> list[NDArray[np.float64]]:
        """For the rows of each turn, their scores."""
        all_rows = torch.from_numpy(np.concatenate(turns, dtype=np.float64))
        scores = score(self._parameters, all_rows).numpy().round(9)
        ends = np.cumsum([len(rows) for rows in turns[:-1]], dtype=np.int64)
        return np.split(scores, ends)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to one thread for a while.

    So small a network gains nothing from threads, and their number would change how its gradients are summed.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
