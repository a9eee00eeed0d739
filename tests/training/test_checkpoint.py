import json
import pickle

import pytest

from tests.support import needs

torch = needs("torch")
safetensors = needs("safetensors.numpy")

from shopfloor.errors import DataError  # noqa: E402
from shopfloor.training import checkpoint_agent  # noqa: E402
from shopfloor.training.checkpoint import POLICY_FILE, read_checkpoint, write_checkpoint  # noqa: E402


def test_a_checkpoint_comes_back_whole_from_its_file_or_its_folder(stored, tmp_path):
    first = read_checkpoint(stored)
    write_checkpoint(tmp_path / POLICY_FILE, first)
    again = read_checkpoint(tmp_path)
    assert (again.digest, again.max_turns, again.training) == (first.digest, 15, first.training)
    assert first._replace(max_turns=20).digest != first.digest


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    (tmp_path / "plain.pkl").write_bytes(pickle.dumps(Marker()))
    torch.save(Marker(), tmp_path / "torch.pt")
    for name in ("plain.pkl", "torch.pt"):
        with pytest.raises(DataError, match="Pickles are never loaded"):
            read_checkpoint(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is damaged, or is not a safetensors file"),
        (lambda data: data[:-100], "is damaged, or is not a safetensors file"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum does not match"),
        (lambda data: data.replace(b'max_turns\\": 15', b'max_turns\\": 16'), "checksum does not match"),
    ],
)
def test_damage_is_named(stored, tmp_path, damage, message):
    (tmp_path / POLICY_FILE).write_bytes(damage(stored.read_bytes()))
    with pytest.raises(DataError, match=message):
        read_checkpoint(tmp_path)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "another program's weights"),
        ({"shopfloor": "[]"}, "header cannot be read"),
        ({"shopfloor": json.dumps({"version": 0})}, "no valid version"),
        ({"shopfloor": json.dumps({"version": 3})}, "version 3.*Upgrade shopfloor"),
    ],
)
def test_foreign_and_newer_files_are_refused(stored, tmp_path, metadata, message):
    safetensors.save_file(read_checkpoint(stored).weights, tmp_path / POLICY_FILE, metadata)
    with pytest.raises(DataError, match=message):
        read_checkpoint(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda bias: bias[:-1], "not those of this network"), (lambda bias: bias * float("nan"), "not finite")],
)
def test_unusable_weights_are_refused(stored, tmp_path, change, message):
    checkpoint = read_checkpoint(stored)
    checkpoint.weights["first.bias"] = change(checkpoint.weights["first.bias"])
    write_checkpoint(tmp_path / POLICY_FILE, checkpoint)
    with pytest.raises(DataError, match=message):
        checkpoint_agent(tmp_path)


def test_a_missing_or_huge_file_is_refused(tmp_path):
    with pytest.raises(DataError, match="There is no checkpoint"):
        read_checkpoint(tmp_path)
    with (tmp_path / POLICY_FILE).open("wb") as file:
        file.truncate(65 << 20)
    with pytest.raises(DataError, match="is not a safetensors file"):
        read_checkpoint(tmp_path)


def test_the_feature_policy_is_still_written_as_the_first_release_reads_it(stored, tmp_path):
    write_checkpoint(tmp_path / POLICY_FILE, read_checkpoint(stored))
    headers = []
    for path in (stored, tmp_path / POLICY_FILE):
        with needs("safetensors").safe_open(path, "numpy") as file:
            headers.append(json.loads(file.metadata()["shopfloor"]))
    assert list(headers[0]) == list(headers[1])
    assert headers[1]["version"] == 1
