import gzip
import hashlib
import json
import math

import pytest

from shopfloor.data.webshop_files import CatalogueReader, SourceFiles
from shopfloor.errors import DataError
from shopfloor.progress import silent
from shopfloor.storage import json_stream
from tests.catalogues import REQUEST, read_entries, record, write_files

PRODUCTS = [record("A", name='Café "Mug" \\ ★ 😀'), record("B", pricing="$8.00 - $38.00", rating=-1.5e3, new=True)]
HUMAN = {"B": [{"instruction": "..a mug.", "instruction_attributes": ["lead free"], "instruction_options": ["red"]}]}


def as_lines(text):
    content = json.loads(text)
    rows = content if isinstance(content, list) else [{key: value} for key, value in content.items()]
    return "".join(json.dumps(row) + "\r\n" for row in rows).encode()


def unescaped(text):
    return json.dumps(json.loads(text), ensure_ascii=False, indent=2)


FORMS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "bom": lambda text: unescaped(text).encode("utf-8-sig"),
    "utf-16": lambda text: unescaped(text).encode("utf-16"),
    "utf-16 without a mark": lambda text: unescaped(text).encode("utf-16-be"),
    "json lines": as_lines,
}


@pytest.fixture
def files(tmp_path):
    return write_files(tmp_path, PRODUCTS, instructions=HUMAN)


@pytest.mark.parametrize("block_bytes", [4, 7, 1 << 20])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_file_reads_alike(files, monkeypatch, form, block_bytes):
    expected = read_entries(files)
    assert [entry.product.title for entry in expected] == [product["name"] for product in PRODUCTS]
    for path in files:
        path.write_bytes(FORMS[form](path.read_text()))
    monkeypatch.setattr(json_stream, "_BLOCK_BYTES", block_bytes)
    assert read_entries(files) == expected


def test_checksums_are_of_the_content_after_gzip(files):
    content = files.products.read_bytes()
    files.products.write_bytes(gzip.compress(content))
    reader = CatalogueReader(files, silent)
    list(reader.batches())
    assert (reader.records, reader.checksums["products"]) == (2, hashlib.sha256(content).hexdigest())


@pytest.mark.parametrize(
    ("changes", "field", "value"),
    [
        ({"pricing": "12.50"}, "prices", (12.5,)),
        ({"pricing": 1.299}, "prices", (1.299,)),
        ({"pricing": "$1 299"}, "prices", (1299.0,)),
        ({"pricing": 7}, "prices", (7.0,)),
        ({"pricing": "USD 1,299.00 to 1,400"}, "prices", (1299.0, 1400.0)),
        ({"pricing": math.nan}, "prices", (100.0,)),
        ({"full_description": math.nan}, "description", ""),
        ({"name": "Mug \ud83d"}, "title", "Mug \ud83d"),
        ({"small_description": []}, "bullets", ()),
        ({"small_description": None}, "bullets", ()),
        ({"images": None}, "image", ""),
        ({"customization_options": {"Size": [{"value": 7}], "Fit": None}}, "options", (("size", ("7",)),)),
    ],
)
def test_awkward_records_load(tmp_path, changes, field, value):
    (entry,) = read_entries(write_files(tmp_path, [record(**changes)]))
    assert getattr(entry.product, field) == value


def test_skipped_records_keep_their_numbers(tmp_path):
    products = [record("A"), record("A"), record(math.nan), record("nan"), record("X" * 11), record("B")]
    assert [(e.record_number, e.product.asin) for e in read_entries(write_files(tmp_path, products))] == [
        (1, "A"),
        (6, "B"),
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("pricing", "call us"),
        ("pricing", "$"),
        ("pricing", "$1.2.3"),
        ("pricing", "12,50 €"),
        *(("pricing", unclear) for unclear in ("1 299", "1,299", "1.299", "2 for 5", "12.50 €", "-5", "1'299.00")),
        ("pricing", "$" + "9" * 400),
        ("name", ["Mug"]),
        ("customization_options", ["red"]),
        ("customization_options", {"Color": "red"}),
        ("customization_options", {"Color": [{"image": None}]}),
    ],
)
def test_a_bad_field_is_named_with_its_file_and_record(tmp_path, field, value):
    with pytest.raises(DataError, match=rf"products\.json, record 2 \(B\).*'{field}'"):
        read_entries(write_files(tmp_path, [record("A"), record("B", **{field: value})]))


@pytest.mark.parametrize("field", ["asin", "name", "full_description", "pricing", "category", "query"])
def test_a_missing_field_is_named(tmp_path, field):
    lacking = {name: value for name, value in record("B").items() if name != field}
    with pytest.raises(DataError, match=rf"products\.json, record 2.*'{field}' is missing"):
        read_entries(write_files(tmp_path, [record("A"), lacking]))


def test_faults_in_the_other_files_are_named(tmp_path):
    with pytest.raises(DataError, match=r"attributes\.json, record A: the field 'instruction_attributes' is missing"):
        read_entries(write_files(tmp_path, [record("A")], {"A": {"instruction": "Find me a mug"}}))
    with pytest.raises(DataError, match=r"instructions\.json, record A, instruction 1: the field 'instruction'"):
        read_entries(write_files(tmp_path, [record("A")], {"A": REQUEST}, {"A": [{"instruction_attributes": ["x"]}]}))


@pytest.mark.parametrize("order", [(1, 1, 2), (2, 1, 2), (0, 0, 2), (0, 2, 2), (0, 1, 0), (0, 1, 1)])
def test_a_file_in_the_wrong_slot_is_refused(files, order):
    with pytest.raises(DataError, match="The product file is an array"):
        read_entries(SourceFiles(*(files[slot] for slot in order)))


def test_a_file_cut_anywhere_is_refused(files):
    whole = files.products.read_bytes()
    for content in [*(whole[:end] for end in range(1, len(whole))), gzip.compress(whole)[:-20]]:
        files.products.write_bytes(content)
        with pytest.raises(DataError, match=r"products\.json.*truncated"):
            read_entries(files)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"[]", "no usable product"),
        (b"<html>Quota exceeded</html>", "is not JSON"),
        (b"PK\x03\x04\xff\xfe\xfd", "is not JSON"),
        (b'[{"asin": oops, "name": "a long enough tail"}]', "record 1: not valid JSON"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_catalogue_is_refused(files, content, cause):
    files.products.write_bytes(content)
    with pytest.raises(DataError, match=cause):
        read_entries(files)


def test_a_record_past_the_limit_is_refused(files):
    files.products.write_text('[{"asin": "' + "x" * (2 * json_stream.MAX_RECORD_CHARACTERS) + '"}]')
    with pytest.raises(DataError, match="longer than the limit"):
        read_entries(files)


def test_a_comma_before_the_end_is_not_called_a_truncation(tmp_path):
    files = write_files(tmp_path, [record("A")])
    files.products.write_bytes(files.products.read_bytes().rstrip().removesuffix(b"]") + b",]")
    with pytest.raises(DataError, match=r"record 2: not valid JSON"):
        read_entries(files)
