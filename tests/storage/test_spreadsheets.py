import csv
import gzip
import io

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from shopfloor.errors import DataError, UsageError
from shopfloor.storage.spreadsheets import MAX_CELL_CHARACTERS, Number, read_rows
from shopfloor.storage.text import TextFile, read_text

TABLE = [["title", "note", "price"], ["Crème", 'a, b; "c"\nd', "1,50 €"], ["Müsli", "x, y, z", "£2"]]


def written(delimiter=",", ending="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(TABLE)
    return text.getvalue().replace("\n", ending)


def cells(path, encoding=None):
    return [row.cells for row in read_rows(path, encoding)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
@pytest.mark.parametrize(("delimiter", "ending"), [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")])
def test_every_dialect_and_encoding_gives_the_same_cells(tmp_path, encoding, delimiter, ending):
    (tmp_path / "t").write_bytes(written(delimiter, ending).encode(encoding))
    assert cells(tmp_path / "t") == TABLE
    assert read_text(tmp_path / "t") == written(delimiter)


def test_rows_know_their_first_line(tmp_path):
    (tmp_path / "t.gz").write_bytes(gzip.compress(f"sep=;\nPrices, 2025\n\n{written(';')}".encode()))
    rows = list(read_rows(tmp_path / "t.gz"))
    assert [row.line for row in rows] == [1, 2, 3, 4, 5, 7]
    assert [row.cells for row in rows] == [[], ["Prices, 2025"], [], *TABLE]


def test_a_late_windows_letter_is_read(tmp_path):
    (tmp_path / "t").write_bytes(b"plain text\n" * 300_000 + "Crème".encode("cp1252"))
    assert read_text(tmp_path / "t").endswith("\nCrème")


def test_mixed_encodings_are_refused_and_others_can_be_named(tmp_path):
    (tmp_path / "t").write_bytes("Crème\n".encode() + "Crème\n".encode("cp1252"))
    with pytest.raises(DataError, match="Save it as UTF-8"):
        cells(tmp_path / "t")
    (tmp_path / "t").write_bytes("Łódź".encode("cp1250"))
    assert cells(tmp_path / "t", "cp1250") == [["Łódź"]]
    with pytest.raises(UsageError, match="Unknown encoding"):
        cells(tmp_path / "t", "base64")


def test_an_open_quotation_mark_names_its_line(tmp_path):
    (tmp_path / "t").write_text('a,b\n1,2\n3,"x\n4,5\n')
    with pytest.raises(DataError, match="line 3"):
        cells(tmp_path / "t")


def test_workbooks_and_parquet_keep_their_numbers(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "price"], [8710000000001, 1.299], [17.0, None]):
        book.active.append(row)
    book.create_sheet("empty")
    book.save(tmp_path / "t.xlsx")
    pyarrow.parquet.write_table(pyarrow.table({"id": [8710000000001, 17], "price": [1.299, None]}), tmp_path / "t.pq")
    for path in (tmp_path / "t.xlsx", tmp_path / "t.pq"):
        assert cells(path) == [["id", "price"], ["8710000000001", "1.299"], ["17", ""]]
        assert isinstance(cells(path)[1][1], Number)
        assert TextFile.read(path).text == "id,price\n8710000000001,1.299\n17,\n"
    book["empty"].append(["more"])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(DataError, match="several sheets"):
        cells(tmp_path / "t.xlsx")


@pytest.mark.parametrize("content", [b"PK\x03\x04 cut", b"PAR1 cut", gzip.compress(b"a,b\n" * 99, mtime=0)[:-9]])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(DataError, match=str(tmp_path)):
        cells(tmp_path / "t")


def test_a_long_cell_is_read_whatever_the_limit_of_the_csv_module(tmp_path):
    limit = csv.field_size_limit()
    (tmp_path / "t").write_text(f"a,{'x' * MAX_CELL_CHARACTERS}\n")
    assert len(cells(tmp_path / "t")[0][1]) == MAX_CELL_CHARACTERS
    assert csv.field_size_limit() == limit
    (tmp_path / "t").write_text(f"a,b\na,x{'x' * MAX_CELL_CHARACTERS}\n")
    with pytest.raises(DataError, match=r"line 2.*limit"):
        cells(tmp_path / "t")
