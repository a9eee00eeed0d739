"""What the original's choice model and ours are both given: a vocabulary, random weights, and walks through the shop.

scripts/record_paper_agents.py imports this under the original's Python 3.8, so it uses nothing of shopfloor.
"""

import hashlib
import json
import random
import string
import zlib

import numpy as np

# The original fixes the width and the number of tokens. One layer is enough, since the encoder is Transformers' own.
ENCODER = {"vocab_size": 30522, "hidden_size": 768, "num_hidden_layers": 1, "intermediate_size": 16}
WALKS = [("human", task) for task in range(13)] + [("synthetic", task) for task in range(87)]
MOST_STEPS = 20
_BUYS = 0.15


def vocabulary():
    """BERT's special tokens and single characters, so that real titles and pages pass every limit of length."""
    characters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{each}" for each in characters)]
    return tokens + [f"[unused{number}]" for number in range(ENCODER["vocab_size"] - len(tokens))]


def random_array(name, shape):
    """Values that depend only on the name. NumPy keeps the stream of `RandomState` the same in every version."""
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-0.1, 0.1, shape).astype(np.float32)
    return values + 1 if name.endswith("LayerNorm.weight") else values


def image_features(picture):
    """Made-up features of a picture, or the zeros of a page without one."""
    return 10 * random_array(picture, [512]) if picture else np.zeros(512, np.float32)


def cut_seed(walk, step):
    """The seed of the draws that cut a long list of clicks."""
    return walk * 1000 + step


def random_query(walk, step, instruction):
    """A few words of the instruction."""
    return " ".join(random.Random(f"query {walk} {step}").sample(instruction.lower().split(), 4))


def random_choice(walk, step, candidates):
    """The place of a random candidate, which is more often a purchase."""
    generator = random.Random(f"choice {walk} {step}")
    if "click[buy now]" in candidates and generator.random() < _BUYS:
        return candidates.index("click[buy now]")
    return generator.randrange(len(candidates))


def digest(turns):
    """Of a walk's turns, each a list of the page, the candidates, the picture and the reward that followed."""
    return hashlib.sha256(json.dumps(turns).encode()).hexdigest()[:16]
