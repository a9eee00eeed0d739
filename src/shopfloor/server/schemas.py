"""The JSON API's requests and replies. They check what comes in, and the OpenAPI document is made from them."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from shopfloor.core.actions import MAX_ACTION_LENGTH
from shopfloor.core.progress import Progress
from shopfloor.server.config import MAX_BATCH, MAX_LISTED_TASKS, MAX_REQUEST_ID_LENGTH, MAX_STEPS

ObservationMode = Literal["text", "text_rich", "html", "url", "react"]
Thoughts = Literal["invalid", "counted", "free"]
SplitName = Literal["test", "eval", "train", "all", "auto"]
NonNegative = Annotated[int, Meta(ge=0, le=2**63 - 1)]
ActionText = Annotated[str, Meta(max_length=MAX_ACTION_LENGTH, examples=["search[blue mug]", "click[next >]"])]
RequestId = Annotated[str, Meta(min_length=1, max_length=MAX_REQUEST_ID_LENGTH)]


class StartRequest(Struct, forbid_unknown_fields=True):
    """The task and the rules of a new episode.

    Without `task_index`, a task is drawn from `split`, repeatably if there is a `seed`. A rule that is left out is
    that of the server's protocol, if it has one.
    """

    task_index: NonNegative | None = None
    split: SplitName = "all"
    seed: NonNegative | None = None
    observation_mode: ObservationMode | None = None
    max_steps: Annotated[int, Meta(ge=1, le=MAX_STEPS)] | None = None
    thoughts: Thoughts | None = None


class StepRequest(Struct, forbid_unknown_fields=True):
    """One action. Sent again with the same `request_id`, it gives the same reply and changes nothing."""

    action: ActionText
    request_id: RequestId | None = None


class BatchStepRequest(Struct, forbid_unknown_fields=True):
    """One action of a batch, with the id of its episode."""

    id: Annotated[str, Meta(max_length=100)]
    action: ActionText
    request_id: RequestId | None = None


class BatchRequest(Struct, forbid_unknown_fields=True):
    """Actions for several episodes. An episode may appear once."""

    steps: Annotated[list[BatchStepRequest], Meta(max_length=MAX_BATCH)]


class TasksRequest(Struct, forbid_unknown_fields=True):
    """A part of a split's list of tasks. With `task_index`, the list has only that task, if the split allows it."""

    split: SplitName = "all"
    offset: NonNegative = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED_TASKS)] = 100
    task_index: int | None = None


class ProgressRequest(Struct, forbid_unknown_fields=True):
    """Whether the reply is to have each episode's `progress`. Only a server started with --progress gives it."""

    progress: bool = False


class EpisodeReply(Struct):
    """An episode as it stands. `reward` is 0, and `success` and `parts` are null, until it is over."""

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
    progress: Progress | UnsetType = UNSET


class ErrorReply(Struct):
    """Why a request was refused, and the remedy."""

    error: str


class BatchStepReply(Struct):
    """What a step of a batch would have given alone: its status, and the episode or else the error."""

    status: int
    episode: EpisodeReply | None = None
    error: str | None = None


class BatchReply(Struct):
    """A result for each step of a batch, in its order."""

    results: list[BatchStepReply]


class ListedTask(Struct):
    """A task in a list."""

    index: int
    instruction: str


class TasksReply(Struct):
    """A part of a list of tasks, and the length of the whole list."""

    total: int
    tasks: list[ListedTask]
    # If true, the first task and the total give every index of the split.
    consecutive: bool


class ServedProtocol(Struct):
    """The evaluation protocol that a server follows. Under the view `react`, the limit also counts the reset."""

    name: str
    view: str
    step_limit: int


class HealthReply(Struct):
    """The shop that is served. On the sample, rewards are not WebShop scores."""

    status: str
    version: str
    profile: str | None
    is_sample: bool
    seed: int
    # How many tasks have the server's levels and kinds.
    tasks: int
    max_steps: int
    # The suite's own step limit, if it has one.
    suite_max_steps: int | None
    settings: dict[str, Any]
    protocol: ServedProtocol | None
    levels: str | None
    kinds: str | None
    # Whether clients may ask for progress.
    progress: bool


class MetricsReply(Struct):
    """Counts over all workers, since the store was made. `worker` is the process that answered."""

    episodes_live: int
    episodes_started: int
    episodes_finished: int
    episodes_expired: int
    steps: int
    max_episodes: int
    worker: int
    worker_seconds: float
    worker_cpu_seconds: float
