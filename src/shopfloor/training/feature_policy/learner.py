"""Gradient steps on collected episodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from shopfloor.errors import require_extra
from shopfloor.training.feature_policy.network import MOMENT_SHAPES, Weights, score
from shopfloor.training.feature_policy.rollouts import Rollout

if TYPE_CHECKING:
    import torch
    from torch.optim.adam import adam
else:
    torch = require_extra("torch", "train")
    # The function, because the class `Adam` imports torch's compiler, which doubles the time to start.
    adam = require_extra("torch.optim.adam", "train").adam

_MAX_GRADIENT_NORM = 1.0

# Of an episode: one number for all its turns, or one for each.
Advantage = float | NDArray[np.float64]


class Learner:
    """The weights while they are trained, under Adam.

    `moments` and `steps` are the optimizer's state, as an earlier learner gave them.
    """

    def __init__(self, weights: Weights, moments: Weights | None = None, steps: int = 0) -> None:
        self.steps = steps
        self._parameters = {name: torch.tensor(weights[name], requires_grad=True) for name in sorted(weights)}
        self._moments = {
            key: torch.tensor(moments[key] if moments else np.zeros(shape, np.float32))
            for key, shape in MOMENT_SHAPES.items()
        }

    @property
    def weights(self) -> Weights:
        """A copy of the weights."""
        return {name: parameter.detach().numpy().copy() for name, parameter in self._parameters.items()}

    @property
    def moments(self) -> Weights:
        """A copy of the optimizer's running means."""
        return {key: moment.numpy().copy() for key, moment in self._moments.items()}

    def step(
        self, rollouts: Sequence[Rollout], advantages: Sequence[Advantage], rate: float, entropy_bonus: float
    ) -> None:
        """Raise the log-probability of each episode's labelled actions in proportion to its advantage.

        Imitation labels the teacher's actions and gives each episode an advantage of 1. The policy gradient labels
        the actions that were taken.
        """
        sizes = torch.tensor([len(rows) for rollout in rollouts for rows in rollout.rows])
        rows = torch.from_numpy(np.concatenate([rows for rollout in rollouts for rows in rollout.rows]))
        labels = torch.from_numpy(np.concatenate([labels for rollout in rollouts for labels in rollout.labels]))
        turn_of_row = torch.repeat_interleave(sizes)
        scores = score(self._parameters, rows)
        log_probabilities = scores - _log_sum_exp(scores, turn_of_row, len(sizes))[turn_of_row]
        labelled = _log_sum_exp(log_probabilities[labels], turn_of_row[labels], len(sizes))
        by_turn = [np.full(len(rollout.rows), each) for rollout, each in zip(rollouts, advantages, strict=True)]
        advantage_of_turn = torch.from_numpy(np.concatenate(by_turn))
        entropy = -(log_probabilities.exp() * log_probabilities).sum()
        loss = -((advantage_of_turn * labelled).sum() + entropy_bonus * entropy) / len(rollouts)
        self._descend(loss, rate)

    def _descend(self, loss: torch.Tensor, rate: float) -> None:
        parameters = list(self._parameters.values())
        gradients = torch.autograd.grad(loss, parameters)
        norm = float(torch.cat([gradient.ravel() for gradient in gradients]).norm())
        clipped = [gradient / max(1.0, norm / _MAX_GRADIENT_NORM) for gradient in gradients]
        means = [self._moments[f"exp_avg.{name}"] for name in self._parameters]
        squares = [self._moments[f"exp_avg_sq.{name}"] for name in self._parameters]
        steps = [torch.tensor(float(self.steps)) for _ in parameters]
        with torch.no_grad():
            adam(
                parameters, clipped, means, squares, [], steps, foreach=False,
                amsgrad=False, beta1=0.9, beta2=0.999, lr=rate, weight_decay=0.0, eps=1e-8, maximize=False,
            )  # fmt: skip
        self.steps += 1


def _log_sum_exp(values: torch.Tensor, turns: torch.Tensor, count: int) -> torch.Tensor:
    """For each of `count` turns, the log of the summed exponentials of its values."""
    peaks = torch.full((count,), -torch.inf).scatter_reduce(0, turns, values.detach(), "amax")
    return peaks + torch.zeros(count).index_add(0, turns, (values - peaks[turns]).exp()).log()
