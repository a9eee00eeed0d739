"""A real model's tokenizer and chat template, for slow tests of trainers. No weights are downloaded."""

from huggingface_hub import snapshot_download

from tests.support import needs


def download_tokenizer():
    """It is loaded from its folder, which processes with another home can read too."""
    folder = snapshot_download("HuggingFaceTB/SmolLM3-3B", allow_patterns=["*config.json", "*token*.json", "*.jinja"])
    return needs("transformers").AutoTokenizer.from_pretrained(folder)
