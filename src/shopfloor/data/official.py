"""Facts about WebShop's official files and its tagger: names, sizes, sums and where they are served."""

from __future__ import annotations

import os
from typing import NamedTuple


class HubCopy(NamedTuple):
    """A repository on the Hugging Face Hub that has official files at its root. Their sums are checked in any case."""

    repository: str
    revision: str = "main"
    kind: str = "dataset"


class OfficialFile(NamedTuple):
    """One of WebShop's published files."""

    name: str
    size: int
    sha256: str
    # The places that hold it beside those that hold every file.
    further_copies: tuple[HubCopy, ...] = ()

    @property
    def copies(self) -> tuple[HubCopy, ...]:
        """The places that hold it, in the order to try them."""
        return (*_COPIES_OF_ALL, *self.further_copies)


_COPIES_OF_ALL = (
    HubCopy("YWZBrandon/webshop-data", "ce990fff5aee388db2706f07820c578ab68e0453"),
    HubCopy("HongbangYuan/webshop", "0129d4a81dbdb827e76afd20a1e2c38b61098613"),
)
_COPIES_OF_SMALL = (
    HubCopy("Merlin-Hongru/tmp-files", "c38999b0787132502fcf85d02ff92ea6347baf87", "model"),
    HubCopy("loongyy/webshop_catalog"),
)
_COPIES_OF_FULL = (HubCopy("Yuxuan13/webshop_dataset"), HubCopy("quanwei0/webshop-minimal"))

_SMALL_PRODUCTS = OfficialFile(
    "items_shuffle_1000.json",
    4_467_013,
    "30a4765c3a327af72d9a9a95a6b2486d516f0fa1d3ecd83681901ce82a21b269",
    _COPIES_OF_SMALL,
)
_SMALL_ATTRIBUTES = OfficialFile(
    "items_ins_v2_1000.json",
    147_099,
    "f88a36314a397b53b3d9c3fa5878e5f7b26d35019a51ec83fbedeca61a948f6f",
    _COPIES_OF_SMALL,
)
_FULL_PRODUCTS = OfficialFile(
    "items_shuffle.json",
    5_479_720_229,
    "2ef591d65df3af89e972ab72468eb82cbf124d876552d9f3678667edd620a6c8",
    _COPIES_OF_FULL,
)
_FULL_ATTRIBUTES = OfficialFile(
    "items_ins_v2.json",
    186_295_270,
    "1d36af476bdb8f82a5da62bd8acdabe54cd8de2fa84010d37da5c4890feb447e",
    _COPIES_OF_FULL,
)
_INSTRUCTIONS = OfficialFile(
    "items_human_ins.json",
    5_137_548,
    "cf78667548a71786e1d9049c24b802e48e1084ad4bb021cae56ce1f6d96954a3",
    _COPIES_OF_SMALL,
)

# Products, attributes, instructions. `goals` is the instructions alone.
FILES_BY_PROFILE: dict[str, tuple[OfficialFile, ...]] = {
    "small": (_SMALL_PRODUCTS, _SMALL_ATTRIBUTES, _INSTRUCTIONS),
    "full": (_FULL_PRODUCTS, _FULL_ATTRIBUTES, _INSTRUCTIONS),
    "goals": (_INSTRUCTIONS,),
}

TAGGER_NAME = "en_core_web_sm-3.3.0"
TAGGER_WHEEL = f"{TAGGER_NAME}-py3-none-any.whl"
TAGGER_URL = f"https://github.com/explosion/spacy-models/releases/download/{TAGGER_NAME}/{TAGGER_WHEEL}"
TAGGER_SHA256 = "84d7d8059bfbf53c09b39139782f76cd6ac7064851e7799dcc685c06ebf5fd4f"
# Of the unpacked files that decide its nouns, as a pack records it.
TAGGER_WEIGHTS_SHA256 = "cf323f9cad1867b63534793c1a5fbf89cad4ccb98cf30fb6be54f1d89f570d8f"

# The digests of the products and goals that the small files load into, with the human instructions and without.
SMALL_DIGESTS = (
    "7761e914dd4e687a5eeeaf22feac1624a7f2ac86fdcbb81407ca537b4ad7abb8",
    "10115f9b12255ad2a23c9407e0b01a685b972ae796641e7a820c33b42e052437",
)

# What a correct import of the full files holds.
FULL_RECORDS = 1_181_436
FULL_PRODUCTS = 1_181_430
FULL_HUMAN_GOALS = 12_087
# Of the product ids of human goals 0-499 at the default seed, joined by line feeds.
FULL_TEST_GOALS_SHA256 = "4db3f85c5fd3e3469d14f2addc1e6c6b314ac828bf8ceeb2101de312e0711b46"

HUGGING_FACE_URL = "https://huggingface.co"


def hub_endpoint() -> str:
    """The address of the Hugging Face Hub, or of the mirror that `HF_ENDPOINT` names."""
    return (os.environ.get("HF_ENDPOINT", "").strip() or HUGGING_FACE_URL).rstrip("/")


def public_url(file: OfficialFile) -> str:
    """An address to show to someone who fetches the file on another machine."""
    copy = file.copies[0]
    return f"{HUGGING_FACE_URL}/datasets/{copy.repository}/resolve/{copy.revision}/{file.name}"
