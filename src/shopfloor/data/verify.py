"""Checking a pack, and recognising the official data in it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

from shopfloor.data import official
from shopfloor.data.draws import DEFAULT_SEED, goal_order
from shopfloor.data.pack import Pack
from shopfloor.errors import PackError
from shopfloor.progress import ProgressCallback, silent

_TEST_GOALS = 500


@dataclass(frozen=True)
class PackFacts:
    """What a run records of its catalogue, so that its results need no pack."""

    name: str
    digest: str
    products: int
    is_sample: bool
    # `small` or `full` for WebShop's own data.
    official: str | None
    tagger: str
    # By slot, the SHA-256 of each file that it was imported from.
    sources: dict[str, str]

    @classmethod
    def of(cls, pack: Pack) -> PackFacts:
        """The facts of an open pack."""
        info = pack.info
        sums = {slot: source["sha256"] for slot, source in info.sources.items()}
        return cls(pack.name, info.digest, len(pack), info.is_sample, official_profile(pack), info.tagger["name"], sums)


def official_profile(pack: Pack) -> str | None:
    """Which official catalogue a pack holds, or None for any other.

    `small` is known by what was loaded, and `full` by its files' checksums.
    """
    if pack.info.digest in official.SMALL_DIGESTS:
        return "small"
    return "full" if has_official_sources(pack, "full") else None


def has_official_sources(pack: Pack, profile: str) -> bool:
    """Whether the pack was built from the very bytes of this profile's official files."""
    recorded = [source["sha256"] for source in pack.info.sources.values()]
    return recorded == [file.sha256 for file in official.FILES_BY_PROFILE[profile]]


def is_intact(pack: Pack) -> bool:
    """Whether every section of the pack matches its checksum."""
    try:
        _check_sections(pack, silent)
    except PackError:
        return False
    return True


def verify_pack(pack: Pack, progress: ProgressCallback = silent) -> list[str]:
    """Check a pack, and give the checks that passed, in words. The first that fails raises a `PackError`."""
    _check_sections(pack, progress)
    passed = [f"All {len(pack.container.sections)} sections match their checksums."]
    profile = official_profile(pack)
    if profile == "full":
        passed += _check_full(pack)
    elif profile == "small":
        passed.append("Its products and goals are those of WebShop's 1,000-product catalogue.")
    else:
        passed.append("It is not one of WebShop's official catalogues, so there are no known counts to compare.")
    if profile and pack.info.tagger["name"] != official.TAGGER_NAME:
        passed.append(f"Its tagger is not {official.TAGGER_NAME}, so its rewards differ from published ones.")
    return passed


def _check_sections(pack: Pack, progress: ProgressCallback) -> None:
    sections = pack.container.sections
    done = 0
    total = sum(section["bytes"] for section in sections.values())
    for name, section in sections.items():
        pack.container.check(name)
        done += section["bytes"]
        progress("Checking the pack", done, total)


def _check_full(pack: Pack) -> list[str]:
    # Each human request is one goal, so the first of the shuffled order are the test goals.
    products = pack.container.array("human.products")
    test_goals = goal_order(len(products), DEFAULT_SEED)[:_TEST_GOALS]
    test_products = "\n".join(pack.asin_at(position) for position in products[test_goals].tolist())
    test_digest = hashlib.sha256(test_products.encode()).hexdigest()
    facts = {
        "records": (pack.info.records, official.FULL_RECORDS),
        "products": (pack.info.products, official.FULL_PRODUCTS),
        "human goals": (pack.info.human_goals, official.FULL_HUMAN_GOALS),
        "test goals' digest": (test_digest, official.FULL_TEST_GOALS_SHA256),
    }
    for name, (found, known) in facts.items():
        if found != known:
            raise PackError(
                f"The pack {pack.name} comes from the official files, but has {found} as its {name} instead of "
                f"{known}. Import it again with the newest shopfloor, and report it if this stays."
            )
    return [f"{name.capitalize()}: {found}, as in the official data." for name, (found, _) in facts.items()]
