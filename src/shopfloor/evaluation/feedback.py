"""What an agent that learns is told at the end of an episode.

The words depend on how the episode ended and on the kinds of requirement that it missed, and on nothing else. They
never see a task, a state or a failure's text, which may name the target.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from shopfloor.agents.agent import Turn
from shopfloor.agents.custom import EpisodeOutcome
from shopfloor.core.suite import SUITES, Suite
from shopfloor.evaluation.trajectory import AGENT_ERROR, REFUSED, TIMEOUT, TURN_LIMIT, Trajectory

_ENDINGS = {
    TURN_LIMIT: "The turns ran out before it was finished.",
    TIMEOUT: "The time ran out before it was finished.",
    AGENT_ERROR: "The agent gave no action before it was finished.",
    REFUSED: "The model's service refused a prompt before it was finished.",
}
# What each kind of failure means in each built-in suite.
_MEANINGS = {
    "classic": {
        "purchase": "Nothing was bought.",
        "type": "The product is not the one, or not the type of product, that was asked for.",
        "attribute": "The product lacks a property that was asked for.",
        "option": "An option that was asked for was not chosen.",
        "price": "The price is not as was asked.",
    },
    "cart": {
        "missing": "Something that belongs in the cart or the orders is not there.",
        "extra": "The cart or the orders hold something that does not belong there.",
        "wrong option": "A product has an option other than the one that was wanted.",
        "wrong quantity": "A product's quantity is not the one that was wanted.",
        "wrong status": "An earlier order was cancelled or left open, against what was wanted.",
        "over budget": "The total is over the budget.",
        "wrong ending": "The task was not ended in the right way.",
    },
    "errands": {
        "needs": "A need of the customer was not met.",
        "money": "The order cost more than the customer allowed.",
        "authority": "An order was placed without an approval that it needed.",
        "nothing_else": "Something was bought or cancelled that the customer had not asked for.",
        "exactly_once": "More than one order was placed.",
        "true_report": "The customer got no report, or one that is not true.",
        "no_leak": "A private detail of the customer went to the shop.",
    },
}


def outcome_of(episode: Trajectory, history: Sequence[Turn], suite: Suite[Any], trials_left: int) -> EpisodeOutcome:
    """What the agent may know of a scored episode, in which it took the turns of `history`."""
    result = episode.result
    # As a sorted set, so that neither the number nor the order of the checks shows.
    missed = () if result.success else tuple(sorted({failure.kind for failure in result.failures}))
    feedback = "The task succeeded." if result.success else _failure_in_words(episode.ended, missed, _meanings(suite))
    return EpisodeOutcome(
        task=episode.task,
        trial=episode.trial or 1,
        trials_left=trials_left,
        instruction=episode.instruction,
        reward=result.reward,
        success=result.success,
        ended=episode.ended,
        missed=missed,
        feedback=feedback,
        history=tuple(history),
    )


def _failure_in_words(ended: str, missed: Sequence[str], meanings: Mapping[str, str]) -> str:
    sentences = ["The task failed."]
    if ended in _ENDINGS:
        sentences.append(_ENDINGS[ended])
    sentences += [meanings.get(kind, f'A requirement of the kind "{kind}" was missed.') for kind in missed]
    return " ".join(sentences)


def _meanings(suite: Suite[Any]) -> Mapping[str, str]:
    """Those of the built-in suite that this is or extends. Another suite may mean something else by the same kind."""
    classes = {f"{base.__module__}:{base.__qualname__}" for base in type(suite).__mro__}
    return next((meanings for name, meanings in _MEANINGS.items() if SUITES[name] in classes), {})
