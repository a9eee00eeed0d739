"""The image features that WebShop's authors computed for their baselines."""

from __future__ import annotations

import zipfile
from functools import lru_cache
from pathlib import Path
from typing import Any

from shopfloor.data.home import home
from shopfloor.data.pack import Pack
from shopfloor.errors import DataError, require_extra

_FEATURES = "feat_conv.pt"
_ADDRESSES = "feat_ids.pt"
_SOURCE = (
    "They are the optional ResNet image features that the README of github.com/princeton-nlp/WebShop links to; "
    "shopfloor does not fetch them."
)


class ImageFeatures:
    """A vector for each picture's address, from the two files in a folder."""

    def __init__(self, folder: Path) -> None:
        self._features = _read(folder / _FEATURES)
        addresses = _read(folder / _ADDRESSES)
        is_table = getattr(self._features, "ndim", 0) == 2
        is_list = isinstance(addresses, list | tuple) and all(isinstance(address, str) for address in addresses)
        if not (is_table and is_list and len(addresses) == len(self._features)):
            raise DataError(f"{_FEATURES} in {folder} is not a table with a row for each of {_ADDRESSES}. {_SOURCE}")
        self._rows = {address: row for row, address in enumerate(addresses)}

    def of(self, address: str | None) -> Any:
        """A picture's vector; zeros if there is none."""
        if address in self._rows:
            return self._features[self._rows[address]]
        return self._features.new_zeros(self._features.shape[1])


def find_image_features(pack: Pack | None) -> ImageFeatures | None:
    """The features beside the product file that the pack was imported from, or else in the home's `features`."""
    for folder in _folders(pack):
        if (folder / _FEATURES).is_file() and (folder / _ADDRESSES).is_file():
            return _shared_features(folder)
    return None


def image_features(pack: Pack) -> ImageFeatures:
    """The features that `find_image_features` finds, where they must be there."""
    if features := find_image_features(pack):
        return features
    places = " or ".join(map(str, _folders(pack)))
    raise DataError(f"get_image needs {_FEATURES} and {_ADDRESSES} in {places}. {_SOURCE}")


def _folders(pack: Pack | None) -> list[Path]:
    folders = [home() / "features"]
    if pack and (products := pack.info.sources.get("products")):
        folders.insert(0, Path(products["path"]).parent)
    return folders


_shared_features = lru_cache(maxsize=1)(ImageFeatures)


def _read(path: Path) -> Any:
    torch = require_extra("torch", "train")
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:
        raise DataError(
            f"{path} cannot be read ({type(error).__name__}). Download both feature files again. {_SOURCE}"
        ) from error
