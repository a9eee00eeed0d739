"""The driver's pack and tagger, as a node finds or receives them."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from shopfloor.core.suite import ShopSpec
from shopfloor.data.locate import open_if_sound
from shopfloor.data.pack import Pack, open_pack
from shopfloor.data.tagger import Tagger, find_same_tagger
from shopfloor.errors import DataError, PackError
from shopfloor.integrations.ray.cluster import Cluster
from shopfloor.integrations.ray.files import Sent, receive

_KEY_DIGITS = 16


@dataclass(frozen=True)
class PackOffer:
    """A shop, with the keys under which a node may ask for its pack and its tagger."""

    shop: ShopSpec
    # None for a suite that has no pack.
    pack_key: str | None
    # A large pack tags most titles only when they are bought, so its tagger goes with it.
    tagger_key: str | None

    @classmethod
    def make(cls, cluster: Cluster, shop: ShopSpec) -> PackOffer:
        """Offer the shop's files to the cluster's nodes."""
        pack = shop.open().pack
        if pack is None:
            return cls(shop, None, None)
        digest = pack.info.digest[:_KEY_DIGITS]
        tagger = pack.info.tagger["sha256"][:_KEY_DIGITS]
        tagger_key = None
        if pack.info.tagged < len(pack):
            with suppress(DataError):
                tagger_key = cluster.offer(f"tagger-{tagger}", Path(pack.tagger.folder))
        return cls(shop, cluster.offer(f"pack-{digest}-{tagger}", pack.path), tagger_key)

    def shop_on_node(self, sent: Sent) -> ShopSpec:
        """The shop on the node's own pack with the same content, or else on a copy of the driver's."""
        if self.pack_key is None:
            return self.shop
        if self not in _paths:
            try:
                pack = self.shop.open_pack()
            except PackError:
                pack = _receive_pack(self.pack_key, sent)
            if self.tagger_key:
                try:
                    find_same_tagger(Tagger(**pack.info.tagger))
                except DataError:
                    os.environ["SHOPFLOOR_TAGGER"] = str(receive(self.tagger_key, sent))
            _paths[self] = str(pack.path)
        return structs.replace(self.shop, profile=_paths[self])


def _receive_pack(key: str, sent: Sent) -> Pack:
    folder = receive(key, sent, lambda folder: any(map(open_if_sound, folder.glob("*"))))
    return open_pack(next(folder.iterdir()))


# A worker process serves one driver, and looks for its pack once.
_paths: dict[PackOffer, str] = {}
