"""The search model: a sequence-to-sequence network that writes a query for an instruction."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from shopfloor.errors import DataError, require_extra
from shopfloor.storage.unicode import well_formed
from shopfloor.suites.classic.held_out import clean_instruction, without_case_or_quotes
from shopfloor.training.paper_policy.loading import describe_misfit, loading, name_or_path

if TYPE_CHECKING:
    import torch
else:
    torch = require_extra("torch", "local")
transformers = require_extra("transformers", "local")

# What the paper's training starts from, and what it ended with.
PRETRAINED = "facebook/bart-base"
AUTHORS = "webshop/il_search_bart"
_LEAST_BEAMS = 5
_INSTRUCTION_TOKENS = 512
# The longest of people's queries has 177 characters. Only a model that repeats itself comes this far.
_QUERY_TOKENS = 128
_INSTRUCTIONS_AT_ONCE = 16
_IGNORED_LABEL = -100


class SearchModel:
    """A sequence-to-sequence network and its tokenizer. Instructions are given as the shop shows them."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network = network
        self.tokenizer = tokenizer

    @classmethod
    def load(cls, name: str | os.PathLike[str] = PRETRAINED, device: str | torch.device = "cpu") -> SearchModel:
        """The model with this name on the Hugging Face Hub, or in this folder, in evaluation mode.

        Only weights are read, never code, and they must be exactly those of the network.
        """
        with loading(f"The search model {name}", "Give the name or the folder of a sequence-to-sequence model."):
            name = name_or_path(os.fspath(name))
            network, report = transformers.AutoModelForSeq2SeqLM.from_pretrained(
                name,
                dtype=torch.float32,
                weights_only=True,
                trust_remote_code=False,
                # They are refused below, by name.
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            # Without a tokenizer's files, as in the authors' folder, Transformers gives one that knows no word.
            if _knows_no_word(tokenizer) and network.config.model_type == "bart":
                tokenizer = transformers.AutoTokenizer.from_pretrained(PRETRAINED)
        _require_same_keys(name, report)
        if _knows_no_word(tokenizer) or len(tokenizer) > network.get_input_embeddings().num_embeddings:
            raise DataError(f"The search model {name} has no tokenizer that fits it. Save its tokenizer beside it.")
        return cls(network.to(device).eval(), tokenizer)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the network and the tokenizer to a folder that `load` and Transformers read."""
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def queries(self, instructions: Sequence[str], count: int) -> list[list[str]]:
        """For each instruction the `count` best queries, best first, of a search with that many beams or at least 5."""
        was_training = self.network.training
        self.network.eval()
        written: list[str] = []
        try:
            for first in range(0, len(instructions), _INSTRUCTIONS_AT_ONCE):
                tokens = self.network.generate(
                    **self._encode_instructions(instructions[first : first + _INSTRUCTIONS_AT_ONCE]),
                    do_sample=False,
                    num_beams=max(count, _LEAST_BEAMS),
                    num_return_sequences=count,
                    max_length=self._within_positions(_QUERY_TOKENS),
                )
                written += self.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        finally:
            self.network.train(was_training)
        return [[query.strip() for query in written[first : first + count]] for first in range(0, len(written), count)]

    def loss(self, instructions: Sequence[str], queries: Sequence[str]) -> torch.Tensor:
        """The mean cross-entropy of the queries' tokens, each query given the instruction in its place."""
        targets = self._encode([without_case_or_quotes(query) for query in queries], _QUERY_TOKENS)
        labels = targets["input_ids"].masked_fill(targets["attention_mask"] == 0, _IGNORED_LABEL)
        loss: torch.Tensor = self.network(**self._encode_instructions(instructions), labels=labels).loss
        return loss

    def _encode_instructions(self, instructions: Sequence[str]) -> Any:
        return self._encode([clean_instruction(each) for each in instructions], _INSTRUCTION_TOKENS)

    def _encode(self, texts: list[str], most_tokens: int) -> Any:
        return self.tokenizer(
            well_formed(texts),
            padding=True,
            truncation=True,
            max_length=self._within_positions(most_tokens),
            return_token_type_ids=False,
            return_tensors="pt",
        ).to(self.network.device)

    def _within_positions(self, tokens: int) -> int:
        return min(tokens, getattr(self.network.config, "max_position_embeddings", tokens))


def _knows_no_word(tokenizer: Any) -> bool:
    return not tokenizer.decode(tokenizer.encode("a"), skip_special_tokens=True).strip()


def _require_same_keys(name: str, report: dict[str, Any]) -> None:
    """Refuse weights that leave part of the network random. Transformers itself passes over the harmless keys."""
    misshapen = [key for key, *_ in report["mismatched_keys"]]
    if fault := describe_misfit(report["missing_keys"], report["unexpected_keys"], misshapen):
        raise DataError(f"The search model {name} {fault}. Check that its weights belong to its config.json.")
