"""A suite's behaviour and its behaviour version change together or not at all. This needs no outside data."""

import pytest

from shopfloor.core.suite import SUITES, ShopSpec
from tests.parity.behaviour import digests_of, read_recording, recording_path


def differences(name, path):
    """For each recorded variant of the suite, the digests that differ today."""
    for row in read_recording(path):
        found = digests_of(ShopSpec.from_settings(suite=name, **row["settings"]).open(), row["episodes"])
        yield from ((row["settings"], part) for part, recorded in row["digests"].items() if found[part] != recorded)


@pytest.mark.parametrize("name", SUITES)
def test_a_suite_behaves_as_its_version_was_recorded(name):
    path = recording_path(name, ShopSpec(name).suite_class.behaviour_version)
    assert path.exists(), f"Record this version with: python -m tests.parity.behaviour {name}"
    assert list(differences(name, path)) == [], "Undo the change, or raise the suite's behaviour_version and record it."


@pytest.mark.parametrize("name", SUITES)
def test_a_version_is_raised_only_for_a_change(name):
    version = ShopSpec(name).suite_class.behaviour_version
    assert not recording_path(name, version + 1).exists()
    if version > 1:
        assert list(differences(name, recording_path(name, version - 1))), "Nothing recorded has changed."
