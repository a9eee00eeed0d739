"""A run's episodes as training data, or as a table."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from shopfloor.core.progress import Progress
from shopfloor.errors import UsageError, require_choice
from shopfloor.evaluation.chats import NO_CALL, NOT_RECORDED, UNKNOWN_CALL, Chat, Chats
from shopfloor.evaluation.episodes_file import Trajectories
from shopfloor.evaluation.metrics import by_task
from shopfloor.evaluation.preferences import Answer, preferences, prompt_key
from shopfloor.evaluation.rows import (
    episode_progress,
    episode_row,
    identity_of,
    marks_of,
    measures_of,
    step_progress,
    step_rows,
)
from shopfloor.evaluation.run import Run
from shopfloor.evaluation.summary import Summary
from shopfloor.evaluation.tables import csv_line
from shopfloor.evaluation.trajectory import Trajectory
from shopfloor.storage.unicode import well_formed
from shopfloor.wording import counted

FILE_NAMES = {"chat": "chat.jsonl", "art": "art.jsonl", "grpo": "grpo.jsonl", "dpo": "dpo.jsonl", "csv": "episodes.csv"}
_STEPS_FILE = "steps.csv"
_PLAY_FIRST = "Play some first, or resume the run."
_OUR_PROMPT = "--our-prompt puts the agent's answers into shopfloor's own prompt, which no model was sent."
_RECORD_CALLS = "An agent with a client of its own reports each request with shopfloor.agents.record_call."
_STEP_REMEDIES = {
    NO_CALL: _RECORD_CALLS,
    NOT_RECORDED: _RECORD_CALLS,
    UNKNOWN_CALL: "Return Decision(action, reply) to say which reply an action came from.",
}
_NO_PAIRS = (
    "A pair needs two trials of a task that were sent the same prompt, took different actions and earned different "
    "rewards. Run with more --trials, at a temperature above 0."
)
_NO_SHARED_PROMPT = (
    "The trials of a task began with different prompts, as a learner's do, so more trials may make no pair. "
    f"{_OUR_PROMPT}"
)
_IMITATION = "No model call was recorded in this run, so its actions were put into shopfloor's own prompt."
_REPEATED_ANSWERS = (
    "Such chats may repeat earlier answers. To train on each answer once, add --per-turn, and train on the last "
    "message of each chat."
)
_PAGES_IN_COMPLETIONS = (
    "These completions hold pages, which TRL's DPOTrainer would train on. Mask them in your trainer."
)
# Written as escapes, these cannot be taken for the end of a line.
_LINE_SEPARATOR = re.compile("[\x85\u2028\u2029]")

Record = dict[str, Any]
_ProgressOf = Callable[[Trajectory], Sequence[Progress]]


class ExportResult(NamedTuple):
    """Where an export went, and how much it holds."""

    path: str
    lines: int
    episodes: int
    left_out: int
    # How many episodes were left out for each reason, and how many steps of the others.
    reasons: dict[str, int]
    steps_left_out: dict[str, int]
    # What a user of the file must know.
    notices: list[str]


def export_run(
    run: Run,
    form: str,
    path: Path | None = None,
    *,
    min_reward: float | None = None,
    per_turn: bool = False,
    retries: bool = False,
    whole_episodes: bool = False,
    our_prompt: bool = False,
    progress: bool = False,
    profile: str | None = None,
) -> ExportResult:
    """Write a run's episodes in one of the formats of `FILE_NAMES`.

    Training data leaves out the episodes that the service failed, those with no step, and unless `retries` is
    set those that were played after their answer was shown. The table has them all.
    `progress` and `profile` are those of `Run.steps`.
    """
    require_choice("format", form, FILE_NAMES)
    if whole_episodes and (form != "dpo" or per_turn):
        raise UsageError("--whole-episodes is for --format dpo without --per-turn. Leave it out.")
    if retries and form == "csv":
        raise UsageError("--include-retries is for training data, and the table always has them. Leave it out.")
    if our_prompt and form == "csv":
        raise UsageError("--our-prompt is for training data, and the table has no prompts. Leave it out.")
    path = path or run.folder.path / (_STEPS_FILE if form == "csv" and per_turn else FILE_NAMES[form])
    episodes, reasons = _chosen(run, _filters(form, min_reward, per_turn, retries))
    progress_of = run.progress_source(progress, profile)
    if form == "csv":
        lines = _write(run, path, _csv_lines(_rows(episodes, per_turn, progress_of)))
        return ExportResult(str(path), lines, len(episodes), sum(reasons.values()), reasons, {}, [])
    by_turn = per_turn or (form == "dpo" and not whole_episodes)
    data = TrainingData(run, Chats(run, our_prompt=our_prompt), by_turn, progress_of)
    lines = _write(run, path, map(_json_line, data.records(form, episodes, min_reward)))
    if unused := len(episodes) - data.episodes:
        reasons["in no pair" if form == "dpo" else "with no known prompt"] = unused
    notices = [*data.notices, _PAGES_IN_COMPLETIONS] if whole_episodes else data.notices
    if data.in_parts and form != "dpo":
        notices.append(_REPEATED_ANSWERS)
    return ExportResult(str(path), lines, data.episodes, sum(reasons.values()), reasons, data.steps_left_out, notices)


class _Filter(NamedTuple):
    """A reason to leave episodes out, with the test of those that stay, and the remedy if none does."""

    reason: str
    keeps: Callable[[Summary], bool]
    remedy: str = _PLAY_FIRST


def _filters(form: str, min_reward: float | None, per_turn: bool, retries: bool) -> Iterator[_Filter]:
    if form != "csv":
        yield _Filter("interrupted", lambda each: each.is_scored)
    if form != "csv" or per_turn:
        yield _Filter("with no step", lambda each: each.steps > 0)
    if form != "csv" and not retries:
        remedy = "All are retries, played after the answer was shown. Add --include-retries to export those."
        yield _Filter("played after the answer was shown", lambda each: not each.retry, remedy)
    # A pair needs its poor episode.
    if min_reward is not None and form != "dpo":
        yield _Filter("below --min-reward", lambda each: each.reward >= min_reward, _lower(min_reward))


def _lower(min_reward: float) -> str:
    return f"Lower --min-reward from {min_reward:g}."


def _chosen(run: Run, filters: Iterable[_Filter]) -> tuple[Trajectories, dict[str, int]]:
    """The episodes that pass the filters, and how many each filter left out."""
    episodes = run.trajectories
    reasons = {}
    remedy = _PLAY_FIRST
    for each in filters:
        kept = episodes.where(each.keeps)
        if len(kept) < len(episodes):
            reasons[each.reason] = len(episodes) - len(kept)
            remedy = each.remedy
        episodes = kept
    if not episodes:
        raise _nothing_to_export(run, remedy)
    return episodes, reasons


def _nothing_to_export(run: Run, remedy: str) -> UsageError:
    episodes = counted(len(run.trajectories), "episode")
    return UsageError(f"Of the {episodes} in {run.folder.path}, none can be exported. {remedy}")


def _write(run: Run, path: Path, lines: Iterable[str]) -> int:
    count = 0
    with run.folder.creating(path) as file:
        for line in lines:
            file.write(line.encode())
            count += 1
    return count


def _json_line(record: Record) -> str:
    line = well_formed(json.dumps(record, ensure_ascii=False))
    return _LINE_SEPARATOR.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


class TrainingData:
    """The records of one export, with the count of what they hold and what they leave out."""

    def __init__(self, run: Run, chats: Chats, per_turn: bool, progress_of: _ProgressOf) -> None:
        self._run = run
        self._progress_of = progress_of
        self._chats = chats
        self._per_turn = per_turn
        # Those that are in a record, that have any chat, and that are more than one conversation.
        self.episodes = 0
        self._with_chats = 0
        self.in_parts = 0
        # The tasks whose trials began with more than one prompt.
        self._with_other_prompts = 0

    @property
    def steps_left_out(self) -> dict[str, int]:
        """How many steps are in no chat, for each reason."""
        return dict(self._chats.left_out)

    @property
    def notices(self) -> list[str]:
        """What a user of the records must know."""
        notices = [_IMITATION] if self._chats.is_imitation else []
        for reason, count in self.steps_left_out.items():
            notices.append(f"Left out: {counted(count, 'step')} {reason}. {_STEP_REMEDIES.get(reason, '')}".strip())
        if self.in_parts:
            notices.append(
                f"In {counted(self.in_parts, 'episode')}, a request does not continue the one before it, so the "
                "episode is more than one chat."
            )
        return notices

    def records(self, form: str, episodes: Trajectories, min_reward: float | None) -> Iterator[Record]:
        """The lines of a format. Raises at their end if there was none."""
        if form in ("chat", "art"):
            for episode in episodes:
                yield from self._chat_records(episode) if form == "chat" else self._trajectories(episode)
        else:
            for summaries in by_task(episodes.summaries).values():
                trials = list(episodes.of(summaries))
                yield from self._groups(trials) if form == "grpo" else self._pairs(trials, min_reward)
        if self.episodes:
            return
        if not self._with_chats:
            raise _nothing_to_export(self._run, " ".join([*self.notices, _OUR_PROMPT]))
        remedies = [_NO_SHARED_PROMPT if self._with_other_prompts else _NO_PAIRS]
        if self.in_parts:
            remedies += [*self.notices, "Leave out --whole-episodes."]
        if min_reward is not None:
            remedies.append(_lower(min_reward))
        raise _nothing_to_export(self._run, " ".join(remedies))

    def _chats_of(self, episode: Trajectory) -> list[Chat]:
        chats = self._chats.turns(episode) if self._per_turn else self._chats.conversations(episode)
        self._with_chats += bool(chats)
        self.in_parts += len(chats) > 1 and not self._per_turn
        return chats

    def _chat_records(self, episode: Trajectory) -> list[Record]:
        """A chat has `metadata` only if it is from a log, which can have marks, or if progress is asked for."""
        chats = self._chats_of(episode)
        self.episodes += bool(chats)
        marks = marks_of(episode) if self._run.config.is_log else {}
        progress = self._progress_of(episode)
        records = []
        for chat in chats:
            metadata = marks | self._progress_columns(progress, chat)
            records.append(_chat_record(chat) | ({"metadata": metadata} if metadata else {}))
        return records

    def _trajectories(self, episode: Trajectory) -> list[Record]:
        """An episode in ART's form: as one trajectory, or as one for each turn."""
        if not (chats := self._chats_of(episode)):
            return []
        self.episodes += 1
        metadata = self._metadata(episode)
        metrics = {name: float(value) for name, value in measures_of(episode).items() if value is not None}
        scores = {"reward": episode.reward, "metadata": metadata, "metrics": metrics}
        progress = self._progress_of(episode)
        if self._per_turn:
            of_turns = [metadata | _step_of(chat) | self._progress_columns(progress, chat) for chat in chats]
            return [_chat_record(chat) | scores | {"metadata": own} for chat, own in zip(chats, of_turns, strict=True)]
        metadata.update(self._progress_columns(progress, chats[0]))
        first, *later = map(_chat_record, chats)
        if later:
            first["additional_histories"] = later
        return [first | scores]

    def _groups(self, trials: list[Trajectory]) -> Iterator[Record]:
        of_trials = [records for records in map(self._trajectories, trials) if records]
        trajectories = [record for records in of_trials for record in records]
        if trajectories:
            yield {
                "task_id": trials[0].task_id,
                "instruction": trials[0].instruction,
                "rewards": [record["reward"] for record in trajectories],
                "mean_reward": fmean(records[0]["reward"] for records in of_trials),
                "trajectories": trajectories,
            }

    def _pairs(self, trials: list[Trajectory], min_reward: float | None) -> Iterator[Record]:
        answers = []
        first_prompts: set[str] = set()
        for episode in trials:
            chats = self._chats_of(episode)
            first_prompts.update(prompt_key(chat) for chat in chats[:1])
            if self._per_turn or [len(chat.steps) for chat in chats] == [len(episode.steps)]:
                answers += [Answer(episode, chat) for chat in chats]
        self._with_other_prompts += len(first_prompts) > 1
        paired: set[int | None] = set()
        # By trial. An episode can be the chosen one of many pairs.
        progress: dict[int | None, Sequence[Progress]] = {}
        for pair in preferences(answers, min_reward):
            chosen = pair.chosen.episode
            paired.update((chosen.trial, pair.rejected.episode.trial))
            if chosen.trial not in progress:
                progress[chosen.trial] = self._progress_of(chosen)
            metadata = {
                **self._metadata(chosen),
                **_step_of(pair.chosen.chat),
                "rejected_trial": pair.rejected.episode.trial,
                "chosen_reward": pair.chosen_reward,
                "rejected_reward": pair.rejected_reward,
                **self._progress_columns(progress[chosen.trial], pair.chosen.chat),
            }
            yield pair.for_trl() | {"metadata": metadata}
        self.episodes += len(paired)

    def _progress_columns(self, progress: Sequence[Progress], chat: Chat) -> Record:
        """Those of a chat's turn, or of its whole episode. There are none unless progress is asked for."""
        if not progress:
            return {}
        if self._per_turn:
            return step_progress(progress[chat.steps.start], progress[chat.steps.stop])
        return episode_progress(progress)

    def _metadata(self, episode: Trajectory) -> Record:
        """ART takes only flat values."""
        agent = self._run.config.agent
        spec = self._run.config.episodes.spec
        return {
            **identity_of(episode),
            "agent": self._run.agent_label,
            "sees_hidden_goal": agent.traits.sees_hidden_goal,
            "protocol": spec.protocol,
            "pack_digest": spec.pack_digest,
            "seed": spec.seed,
            **marks_of(episode),
        }


def _chat_record(chat: Chat) -> Record:
    return {"messages": chat.messages, "tools": chat.tools} if chat.tools else {"messages": chat.messages}


def _step_of(chat: Chat) -> Record:
    return {"step": chat.steps.start + 1}


def _rows(episodes: Trajectories, per_turn: bool, progress_of: _ProgressOf) -> Iterator[Record]:
    flags = sorted({name for episode in episodes.summaries for name, _ in episode.flags})
    for episode in episodes:
        progress = progress_of(episode)
        if per_turn:
            marks = {"retry": episode.retry, "closed": episode.closed}
            yield from (row | marks for row in step_rows(episode, progress))
        else:
            yield episode_row(episode, flags, progress)


def _csv_lines(rows: Iterable[Record]) -> Iterator[str]:
    for number, row in enumerate(rows):
        if not number:
            # Without the mark, Excel does not read the file as UTF-8.
            yield "\ufeff" + csv_line(row)
        yield csv_line(row.values())
