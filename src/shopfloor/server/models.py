"""The JSON API's requests and replies. They check what comes in, and the OpenAPI document is made from them."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.server.limits import MAX_BATCH, MAX_LISTED_TASKS, MAX_REQUEST_ID_LENGTH, MAX_STEPS

Mode = Literal["text", "text_rich", "html", "url", "react"]
Thoughts = Literal["invalid", "counted", "free"]
Split = Literal["test", "eval", "train", "all"]
Index = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Action = Annotated[str, Meta(max_length=MAX_ACTION_LENGTH, examples=["search[blue mug]", "click[next >]"])]
RequestId = Annotated[str, Meta(min_length=1, max_length=MAX_REQUEST_ID_LENGTH)]


class Start(Struct, forbid_unknown_fields=True):
    """Without `task_index`, a task is drawn from `split`, repeatably if there is a `seed`."""

    task_index: Index | None = None
    split: Split = "all"
    seed: Index | None = None
    observation_mode: Mode = "text"
    max_steps: Annotated[int, Meta(ge=1, le=MAX_STEPS)] | None = None
    thoughts: Thoughts = "invalid"


class Step(Struct, forbid_unknown_fields=True):
    """Sent again with the same `request_id`, a step gives the same reply and changes nothing."""

    action: Action
    request_id: RequestId | None = None


class BatchStep(Struct, forbid_unknown_fields=True):
    id: Annotated[str, Meta(max_length=100)]
    action: Action
    request_id: RequestId | None = None


class Batch(Struct, forbid_unknown_fields=True):
    """An episode may appear once in a batch."""

    steps: Annotated[list[BatchStep], Meta(max_length=MAX_BATCH)]


class TaskRange(Struct):
    split: Split = "all"
    offset: Index = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED_TASKS)] = 100


class Episode(Struct):
    """`reward` is 0, and `success` and `parts` are null, until the episode is terminated or truncated."""

    id: str
    task_index: int
    instruction: str
    observation: str
    clickables: list[str]
    has_search_bar: bool
    valid: bool
    steps: int
    reward: float
    terminated: bool
    truncated: bool
    success: bool | None
    parts: dict[str, Any] | None


class Error(Struct):
    error: str


class BatchResult(Struct):
    """What the step alone would have given: its status, and the episode or else the error."""

    status: int
    episode: Episode | None = None
    error: str | None = None


class BatchResults(Struct):
    results: list[BatchResult]


class Task(Struct):
    index: int
    instruction: str


class Tasks(Struct):
    total: int
    tasks: list[Task]


class Health(Struct):
    """The shop that is served. On the sample, rewards are not WebShop scores."""

    status: str
    version: str
    profile: str | None
    is_sample: bool
    seed: int
    tasks: int
    max_steps: int
    # The suite's own step limit, if it has one.
    suite_max_steps: int | None
    settings: dict[str, Any]


class Metrics(Struct):
    """The counts cover all workers, since the store was made. `worker` is the process that answered."""

    episodes_live: int
    episodes_started: int
    episodes_finished: int
    episodes_expired: int
    steps: int
    max_episodes: int
    worker: int
    worker_seconds: float
    worker_cpu_seconds: float
