"""The models that a user's own agent or loop calls. No setting names them, so only its calls tell of a change."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from shopfloor.evaluation.trajectory import SavedCall, Step
from shopfloor.storage.redaction import without_known_secrets

# As in gpt-4o-2024-08-06, claude-sonnet-4-20250514 and gpt-4-0613.
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4})$")


class EpisodeModels(NamedTuple):
    """The names of the models that an episode called: in its turns, and after them."""

    in_turns: frozenset[str]
    closing: frozenset[str]

    @classmethod
    def of(cls, steps: Iterable[Step], closing_calls: Iterable[SavedCall] = ()) -> EpisodeModels:
        """The models of these calls, without the calls that were discarded, which decided nothing."""
        in_turns = (call for step in steps if step.saved_calls for call in step.calls)
        return _shared(cls(_names(in_turns), _names(closing_calls)))

    @property
    def names(self) -> frozenset[str]:
        """All of them."""
        return self.in_turns | self.closing


def model_names(episodes: Iterable[EpisodeModels]) -> list[str]:
    """Every model that these episodes called. The one that most of them called comes first."""
    counts = Counter(name for episode in episodes for name in episode.names)
    return without_known_secrets(sorted(counts, key=lambda name: (-counts[name], name)))


def absent(names: Iterable[str], others: Iterable[str]) -> set[str]:
    """Those of the names that are not among the others. A name stands for any of its dated snapshots."""
    exact = set(others)
    undated = {_SNAPSHOT.sub("", name) for name in exact}
    return {name for name in names if name not in undated and exact.isdisjoint((name, _SNAPSHOT.sub("", name)))}


def are_other_models(first: Sequence[EpisodeModels], second: Sequence[EpisodeModels]) -> bool:
    """Whether two runs were played by other models, and not just one of them needed a model that is seldom called."""
    if not (first and second):
        return False
    only_first = absent(model_names(first), model_names(second))
    only_second = absent(model_names(second), model_names(first))
    if only_first and only_second:
        return True
    constant = _in_all(episode.names for episode in first) | _in_all(episode.names for episode in second)
    return bool(constant & (only_first | only_second))


class ModelCheck:
    """The check that a resumed run goes on with the models of its `earlier` episodes.

    A new model may be one that the agent seldom needs. It counts as a change only if it comes in place of another:
    since the resume, a model that the earlier episodes always called has not been called, or none of theirs has. The
    turns and the closing calls are judged apart, so that a reflector hides no change of the actor, nor the reverse.
    """

    def __init__(self, earlier: Iterable[EpisodeModels]) -> None:
        self._earlier = set(earlier)
        self._known = {name for episode in self._earlier for name in episode.names}
        self._since: set[EpisodeModels] = set()

    def has_new(self, models: EpisodeModels) -> bool:
        """Whether one of these models is new to a run that has called others."""
        return bool(self._known and absent(models.names, self._known))

    def change_in(self, models: EpisodeModels) -> str | None:
        """The change that an episode's calls show, in words such as `B in place of A`, or None."""
        for part, names in enumerate(models):
            earlier = [episode[part] for episode in self._earlier]
            since = names.union(*(episode[part] for episode in self._since))
            ever = set().union(*earlier)
            lost = absent(_in_all(earlier), since)
            if not lost and absent(ever, since) == ever:
                lost = ever
            if lost and (new := absent(names, self._known)):
                return without_known_secrets(f"{' and '.join(sorted(new))} in place of {' and '.join(sorted(lost))}")
        return None

    def accept(self, models: EpisodeModels) -> None:
        """Take note of an episode that joins the run."""
        self._since.add(models)
        if self._known:
            self._known |= models.names


def change_refusal(change: str, flag: str) -> str:
    """The message that stops a run at a change of its models."""
    return (
        f"The agent now calls {change}, so the run's Score would come from other models than it began with. This "
        f"episode is not kept. Resume with the earlier models, or start a new run in another folder. If the agent is "
        f"meant to call both, add {flag}."
    )


def change_notice(change: str, scored: int) -> str:
    """The notice of a run that went on with other models."""
    return f"After {scored:,} of its episodes, the run was resumed under --allow-edits with {change}."


def _names(calls: Iterable[SavedCall]) -> frozenset[str]:
    return frozenset(call.model for call in calls if call.model and not call.discarded)


def _in_all(episodes: Iterable[frozenset[str]]) -> frozenset[str]:
    """The models of every episode that called any."""
    calling = [names for names in episodes if names]
    return frozenset.intersection(*calling) if calling else frozenset()


@lru_cache
def _shared(models: EpisodeModels) -> EpisodeModels:
    """One object for all episodes that called the same models, since a long run's summaries stay in memory."""
    return models
