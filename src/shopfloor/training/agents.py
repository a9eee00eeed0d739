"""The learned agents as a run needs them: a checkpoint of either policy, and the authors' own."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

from shopfloor.agents.agent import Agent
from shopfloor.agents.errors import SetupError
from shopfloor.agents.registry import AgentConfig, AgentContext
from shopfloor.data.image_features import find_image_features
from shopfloor.data.pack import Pack
from shopfloor.errors import ShopfloorWarning, UsageError
from shopfloor.training.checkpoint import Checkpoint, digest_of, read_checkpoint

if TYPE_CHECKING:
    from shopfloor.training.paper_policy.policy import PaperPolicy

_NO_FEATURES = "The image features (feat_conv.pt and feat_ids.pt) were absent, so the choice model saw zeros for them."
_NO_IMAGE_LAYER = "This choice model was trained without image features."


def agent_of_checkpoint(checkpoint: Checkpoint) -> Agent:
    """A checkpoint's agent, for a shop that is not known. So image features are looked for only in the home."""
    if not checkpoint.is_paper:
        return _feature_agent(checkpoint)
    agent = _paper_agent(_trained_policy(checkpoint), AgentConfig("checkpoint"), None)
    if checkpoint.policy["paper"]["images"] and find_image_features(None) is None:
        warnings.warn(_NO_FEATURES, ShopfloorWarning, stacklevel=3)
    return agent


def prepare(config: AgentConfig, pack: Pack | None) -> AgentConfig:
    """The config with the checksum of all that the agent plays by, and with what a result must say of it."""
    if config.kind != "checkpoint":
        policy = _authors_policy(config)
        notices = () if policy.search_model else ("There is no search model, so each search is the whole instruction.",)
        return _with_images(replace(config, notices=notices), _digest(policy), policy.reads_images, pack)
    checkpoint = read_checkpoint(config.model or "")
    if checkpoint.is_paper:
        return _with_images(config, checkpoint.digest, checkpoint.policy["paper"]["images"], pack)
    given = {"--temperature": config.temperature, "--sampling-seed": config.sampling_seed, "--device": config.device}
    if unused := [flag for flag, value in given.items() if value is not None]:
        raise UsageError(f"The feature policy always takes its best action, on the CPU. Leave out {unused[0]}.")
    # Its weights are checked before a run's folder is made.
    _feature_agent(checkpoint)
    return replace(config, checkpoint_sha256=checkpoint.digest)


def make_agent(context: AgentContext) -> Agent:
    """The agent of a prepared config, if it is still the same."""
    config = context.config
    pack = context.suite.pack
    if config.kind == "checkpoint":
        checkpoint = read_checkpoint(config.model or "")
        if not checkpoint.is_paper:
            _require_unchanged(config, checkpoint.digest)
            return _feature_agent(checkpoint)
        policy = _trained_policy(checkpoint)
        digest = checkpoint.digest
    else:
        policy = _authors_policy(config)
        digest = _digest(policy)
    _require_unchanged(config, _with_images(config, digest, policy.reads_images, pack).checkpoint_sha256)
    return _paper_agent(policy, config, pack)


def _require_unchanged(config: AgentConfig, digest: str | None) -> None:
    if digest != config.checkpoint_sha256:
        raise SetupError(
            f"The checkpoint {config.model} has changed since the run began, or a file that it plays with has. "
            "Evaluate a copy of it."
        )


def _with_images(config: AgentConfig, digest: str, reads_images: bool, pack: Pack | None) -> AgentConfig:
    """The config of a choice model with this checksum. With image features and without, it is two agents."""
    if reads_images and find_image_features(pack):
        return replace(config, checkpoint_sha256=digest_of({}, [digest, "image features"]))
    notice = _NO_FEATURES if reads_images else _NO_IMAGE_LAYER
    return replace(config, checkpoint_sha256=digest, notices=(*config.notices, notice))


# Each policy is imported on use, since each needs its own extra.


def _feature_agent(checkpoint: Checkpoint) -> Agent:
    from shopfloor.training.feature_policy.agent import FeatureAgent

    return FeatureAgent(checkpoint)


def _paper_agent(policy: PaperPolicy, config: AgentConfig, pack: Pack | None) -> Agent:
    from shopfloor.training.paper_policy.agent import PaperAgent

    policy.use_images(find_image_features(pack) if policy.reads_images else None)
    policy.move_to(config.device)
    return PaperAgent(policy, 1.0 if config.temperature is None else config.temperature)


def _trained_policy(checkpoint: Checkpoint) -> PaperPolicy:
    from shopfloor.training.paper_policy.weights import policy_of_checkpoint

    return policy_of_checkpoint(checkpoint)


def _authors_policy(config: AgentConfig) -> PaperPolicy:
    from shopfloor.training.paper_policy.weights import authors_policy

    return authors_policy(config.kind, config.model, config.search_model)


def _digest(policy: PaperPolicy) -> str:
    from shopfloor.training.paper_policy.weights import arrays_of, stored_tensors

    return digest_of(arrays_of(stored_tensors(policy)), None)
