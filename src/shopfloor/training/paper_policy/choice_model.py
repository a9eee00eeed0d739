"""The choice model: an encoder reads the page and each candidate, and attention between them gives a score."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from shopfloor.errors import require_extra
from shopfloor.training.paper_policy.observations import Choice, cleaned

if TYPE_CHECKING:
    import torch
else:
    torch = require_extra("torch", "local")

# The marks of the `text_rich` view, in the order of their rows in the authors' embeddings.
MARKERS = ("[button]", "[button_]", "[clicked button]", "[clicked button_]")
IMAGE_WIDTH = 512
MOST_TOKENS = 512

_VALUE_WIDTH = 128
# Texts are encoded together if their lengths differ by less than this factor.
_LENGTH_RATIO = 1.25


class Scores(NamedTuple):
    """What the model makes of one choice."""

    # One for each candidate.
    log_probabilities: torch.Tensor
    # The return that it expects from this page on, which only RL trains.
    value: torch.Tensor


class _Text(NamedTuple):
    """A text's tokens, and the length that they are padded to."""

    tokens: tuple[int, ...]
    length: int


class _Attention(torch.nn.Module):
    """Attention in both directions (Seo and others, 2017) between the candidates' tokens and the state's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.input_linear = torch.nn.Linear(width, 1, bias=False)
        self.memory_linear = torch.nn.Linear(width, 1, bias=False)
        self.dot_scale = torch.nn.Parameter(torch.empty(width).uniform_(width**-0.5, 1))

    def forward(self, candidates: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        """Four vectors, joined, for each token of each candidate."""
        affinity = (candidates * self.dot_scale) @ state.T + self.input_linear(candidates) + self.memory_linear(state).T
        attended = affinity.softmax(-1) @ state
        # A candidate's padding counts here, as it did when the authors' weights were trained.
        summary = affinity.amax(-1).softmax(-1).unsqueeze(1) @ candidates
        return torch.cat([candidates, attended, candidates * attended, summary * attended], -1)


class ChoiceModel(torch.nn.Module):
    """The network that scores a page's candidates, with its tokenizer. Its parts have the authors' names.

    `encoder` is a Transformers model with an embedding for each of the tokenizer's tokens. A longer state or candidate
    than the model reads loses its start.
    """

    def __init__(self, encoder: Any, tokenizer: Any, *, images: bool, candidate_tokens: int = MOST_TOKENS) -> None:
        super().__init__()
        width = encoder.config.hidden_size
        self.bert = encoder
        self.attn = _Attention(width)
        self.linear_1 = torch.nn.Linear(4 * width, width)
        self.linear_2 = torch.nn.Linear(width, 1)
        self.image_linear = torch.nn.Linear(IMAGE_WIDTH, width) if images else None
        self.linear_3 = torch.nn.Sequential(
            torch.nn.Linear(width, _VALUE_WIDTH), torch.nn.LeakyReLU(), torch.nn.Linear(_VALUE_WIDTH, 1)
        )
        self.tokenizer = tokenizer
        tokenizer.truncation_side = "left"
        positions = getattr(encoder.config, "max_position_embeddings", MOST_TOKENS)
        self._state_tokens = min(MOST_TOKENS, tokenizer.model_max_length, positions)
        self._candidate_tokens = min(candidate_tokens, self._state_tokens)

    def forward(
        self, choices: Sequence[Choice], images: torch.Tensor | None = None, *, bfloat16: bool = False
    ) -> list[Scores]:
        """The scores of each choice, which but for rounding do not depend on the other choices.

        `images` has a row of features for each choice; None stands for zeros. `bfloat16` is the encoder's precision.
        """
        device = self.linear_1.weight.device
        states = [self._padded([choice.state], self._state_tokens)[0] for choice in choices]
        offers = [
            self._padded([candidate.text for candidate in choice.candidates], self._candidate_tokens)
            for choice in choices
        ]
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            encoded = self._encode([*states, *(text for texts in offers for text in texts)], device)
        if images is None:
            images = torch.zeros(len(choices), IMAGE_WIDTH)
        return [
            self._score(encoded[state], torch.stack([encoded[text] for text in texts]), texts, image)
            for state, texts, image in zip(states, offers, images.to(device), strict=True)
        ]

    def _padded(self, texts: Sequence[str], most_tokens: int) -> list[_Text]:
        """The texts' tokens, each padded to the longest of them. That length changes the scores."""
        rows = self.tokenizer([cleaned(text) for text in texts], truncation=True, max_length=most_tokens)["input_ids"]
        longest = max(map(len, rows))
        return [_Text(tuple(row), longest) for row in rows]

    def _encode(self, texts: Sequence[_Text], device: torch.device) -> dict[_Text, torch.Tensor]:
        """A vector for each position of each text. Equal texts are encoded once, and those of like length together."""
        groups = defaultdict(list)
        for text in dict.fromkeys(texts):
            groups[int(math.log(text.length, _LENGTH_RATIO))].append(text)
        grids = [self._grid(group) for group in groups.values()]
        # One look-up for all groups, since each look-up has a gradient as large as the whole table.
        all_tokens = torch.cat([tokens.ravel() for tokens, _ in grids]).to(device)
        embedded = self.bert.get_input_embeddings()(all_tokens).split([tokens.numel() for tokens, _ in grids])
        encoded = {}
        for group, (tokens, mask), vectors in zip(groups.values(), grids, embedded, strict=True):
            output = self.bert(inputs_embeds=vectors.view(*tokens.shape, -1), attention_mask=mask.to(device))
            for text, row in zip(group, output.last_hidden_state.float().unbind(), strict=True):
                encoded[text] = row[: text.length]
        return encoded

    def _grid(self, texts: Sequence[_Text]) -> tuple[torch.Tensor, torch.Tensor]:
        """The texts as rows of one length, and the mask of their real tokens."""
        length = max(text.length for text in texts)
        padding = (self.tokenizer.pad_token_id,)
        tokens = torch.tensor([text.tokens + padding * (length - len(text.tokens)) for text in texts])
        return tokens, _real_tokens(texts, length).long()

    def _score(
        self, state: torch.Tensor, candidates: torch.Tensor, texts: Sequence[_Text], image: torch.Tensor
    ) -> Scores:
        value = self.linear_3(state[0]).squeeze()
        if self.image_linear is not None:
            state = torch.cat([self.image_linear(image).unsqueeze(0), state])
        hidden = self.linear_1(self.attn(candidates, state)).relu()
        is_real = _real_tokens(texts, candidates.shape[1]).to(hidden.device).unsqueeze(-1)
        means = (hidden * is_real).sum(1) / is_real.sum(1)
        return Scores(self.linear_2(means).squeeze(1).log_softmax(0), value)


def _real_tokens(texts: Sequence[_Text], length: int) -> torch.Tensor:
    return torch.arange(length) < torch.tensor([[len(text.tokens)] for text in texts])
