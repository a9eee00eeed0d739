"""The one description of a shop."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any

from msgspec import Struct, structs

from shopfloor.core.imports import find_object, name_of
from shopfloor.core.settings import Setting, check_settings, flag_of, is_whole_number, settings_of
from shopfloor.data.draws import DEFAULT_SEED
from shopfloor.data.home import SAMPLE, installed_packs
from shopfloor.data.pack import Pack
from shopfloor.data.profiles import find_pack, first_products, list_packs
from shopfloor.errors import PackError, UsageError
from shopfloor.storage.text import TextFile

DEFAULT_SUITE = "classic"
# Each suite is imported when it is first opened.
SUITES = {
    "classic": "shopfloor.suites.classic.suite:Shop",
    "cart": "shopfloor.suites.cart.suite:CartShop",
    "errands": "shopfloor.suites.errands.suite:Errands",
}


class ShopSpec(Struct, frozen=True):
    """All that decides a shop's tasks, pages and rewards. It is saved with a run, pickled, and filled from flags.

    A field with a `Setting` is a keyword of every interface, and a flag of every command that opens a shop.
    """

    suite: Annotated[str, Setting(f"{', '.join(SUITES)}, or your own as module:Class. Default: classic.")] = (
        DEFAULT_SUITE
    )
    profile: Annotated[str | None, Setting("A pack's name or path. Default: SHOPFLOOR_PROFILE, or the sample.")] = None
    goals: Annotated[str | None, Setting("human or synthetic. Default: human for `full`, else synthetic.")] = None
    seed: Annotated[int, Setting("Freezes prices, price caps and the order of tasks. Default: 233.")] = DEFAULT_SEED
    reward: Annotated[str | None, Setting("classic (the default), strict or strict-graded.")] = None
    num_products: Annotated[int | None, Setting("Keep only the first records of the catalogue.")] = None
    show_attrs: Annotated[bool, Setting("Offer the Attributes button.")] = False
    task_file: Annotated[TextFile | None, Setting("A file of your own tasks.")] = None
    levels: Annotated[str | None, Setting("Keep these levels in each split, comma-separated.")] = None
    kinds: Annotated[str | None, Setting("Keep these kinds of task in each split, comma-separated.")] = None

    # An open suite fills these in. The pack is then known by its content, so it may move.
    pack_digest: str | None = None
    tagger_sha256: str | None = None
    behaviour_version: int = 1

    @classmethod
    def from_settings(cls, **settings: Any) -> ShopSpec:
        """The spec of a user's keywords or flags. `suite` may be a class, and None leaves a default."""
        checked = check_settings(as_flags(settings), SHOP_SETTINGS)
        if "task_file" in checked:
            checked["task_file"] = TextFile.read(checked["task_file"])
        return cls(**checked)

    @property
    def suite_class(self) -> Any:
        if self.suite in SUITES:
            return pkgutil.resolve_name(SUITES[self.suite])
        if ":" not in self.suite:
            raise UsageError(f"Unknown suite {self.suite!r}. Use one of: {', '.join(SUITES)}, or a module:Class.")
        found = find_object("suite", self.suite)
        if not hasattr(found, "from_spec"):
            raise UsageError(f"{self.suite} is not a suite. Make it a subclass of shopfloor.Suite.")
        return found

    @property
    def tasks_label(self) -> str:
        return f"{self.goals} goals" if self.goals else f"{self.suite} tasks"

    def open(self) -> Any:
        """The `Suite` that this describes."""
        suite_class, defaults = self.suite_class, ShopSpec()
        for name in SHOP_SETTINGS:
            if name not in ("suite", "seed", *suite_class.settings) and getattr(self, name) != getattr(defaults, name):
                raise UsageError(f"The {self.suite} suite takes no {name}. Leave out {flag_of(name)}.")
        return suite_class.from_spec(self)

    def open_pack(self) -> Pack:
        """The pack that `profile` names or, once a digest is recorded, any local pack with that content."""
        if self.pack_digest is None:
            return first_products(find_pack(self.profile), self.num_products)
        for pack in self._local_packs():
            if (pack.info.digest, pack.info.tagger["sha256"]) == (self.pack_digest, self.tagger_sha256):
                return pack
        raise PackError(
            f"This run was made on a pack with digest {self.pack_digest[:12]}. {self.profile} is not that pack, and "
            "no other local pack is. Import the same files with the same tagger, or name a copy with --profile."
        )

    def with_pack(self, pack: Pack) -> ShopSpec:
        """This spec, tied to the pack's content. It names the pack in a way that another machine can follow."""
        derived = pack.info.derived_from
        names = {path.absolute(): name for name, path in installed_packs().items()}
        profile = SAMPLE if pack.info.is_sample else names.get(pack.path, str(pack.path))
        if derived and (parent := pack.name.rpartition("[")[0]) in names.values():
            profile = parent
        return structs.replace(
            self,
            profile=profile,
            num_products=derived["num_products"] if derived else None,
            pack_digest=pack.info.digest,
            tagger_sha256=pack.info.tagger["sha256"],
        )

    def deciding(self) -> dict[str, Any]:
        """What decides results, by name: all but where the pack was found, and which tasks are chosen."""
        fields = structs.asdict(self)
        del fields["profile"], fields["levels"], fields["kinds"]
        return fields | {"task_file": self.task_file and self.task_file.sha256}

    def _local_packs(self) -> Iterator[Pack]:
        with suppress(PackError):
            yield first_products(find_pack(self.profile), self.num_products)
        yield from list_packs()[0]


def as_flags(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords in the form of their flags: a suite's class by its name, and levels and kinds comma-separated."""
    flags = dict(settings)
    if isinstance(flags.get("suite"), type):
        flags["suite"] = name_of(flags["suite"])
    for name in ("levels", "kinds"):
        if isinstance(chosen := flags.get(name), list | tuple | range):
            flags[name] = ",".join(map(str, chosen))
        elif is_whole_number(chosen):
            flags[name] = str(chosen)
    return flags


SHOP_SETTINGS = settings_of(ShopSpec)
