"""A plain table shows only known columns and never guesses, and the advice in its errors leads to the right shop."""

import json
import re
import shlex

import pytest

from shopfloor.errors import DataError
from tests.exports import imported, skipped, sold
from tests.support import run_cli, shared

UNREAD = (
    "Agents do not see these columns: {}. --column FIELD=NAME reads one as a field, such as brand or stock, and "
    "--show COLUMN adds one to the features."
)


def advised(tmp_path, table, *steps):
    """The shop once each error's advice is followed. A step is what the error says, and the flag that it advises."""
    columns = {}
    for words, flag in steps:
        with pytest.raises(DataError, match=words) as refusal:
            imported(tmp_path, table, columns=columns)
        field, _, column = shlex.split(flag)[0].partition("=")
        assert re.search(f"--column ({re.escape(flag)}|{field}=NAME)", str(refusal.value))
        columns[field] = column
    return {each.title: sold(each) for each in imported(tmp_path, table, columns=columns)[0]}


def test_prestashops_export(tmp_path):
    shop = advised(
        tmp_path,
        shared("cases/exports/prestashop.csv"),
        ("line 2: two columns could be the price", "price='Price tax excluded'"),
        ("line 4: '0' .* not on sale", "status='Active (0/1)'"),
    )
    assert shop == {"Green Tea 100 g": {(): (650, 40)}, "Tea Strainer": {(): (320, 12)}}


def test_medusas_export(tmp_path):
    file = shared("cases/exports/medusa.csv")
    columns = {"price": "Variant Price EUR", "status": "Product Status", "option1": "Variant Option 1 Value"}
    shop = advised(
        tmp_path,
        file,
        ("clearly the price", "price='Variant Price EUR'"),
        ("line 4: 'draft'", "status='Product Status'"),
        ("lines 2 and 3: .* differ in .*'Variant Option 1 Value'", "option1='Variant Option 1 Value'"),
    )
    assert shop == {"Clay Pot": {("small",): (900, None), ("large",): (1400, None)}}
    (pot,), _ = imported(tmp_path, file, columns=columns)
    assert (pot.price_label, pot.options) == ("€9.00 to €14.00", (("size", ("small", "large")),))


def test_each_column_that_hides_a_row_is_asked_for(tmp_path):
    rows = "Mug,1,active,1,no\nCap,1,draft,1,no\nHat,1,active,0,no\nRug,1,active,1,yes"
    table = f"title,price,status,isVisible,Archived\n{rows}"
    shop = advised(tmp_path, table, ("line 4", "visibility=isVisible"), ("line 5", "hidden=Archived"))
    assert shop == {"Mug": {(): (100, None)}}


@pytest.mark.parametrize(
    ("column", "shown", "hidden"), [("Aktiv", "ja", "nein"), ("Stage", "live", "Draft"), ("Publicado", "1", "-1")]
)
def test_a_hiding_column_is_noticed_by_its_name_or_its_values(tmp_path, column, shown, hidden):
    table = f"title,price,{column}\nMug,1,{shown}\nCap,1,{hidden}"
    assert list(advised(tmp_path, table, ("line 3", f"status={column}"))) == ["Mug"]


@pytest.mark.parametrize(
    ("field", "column", "shown", "hidden"),
    [
        ("hidden", "Hidden", "", "x"),
        ("hidden", "Sold", "", "yes"),
        ("status", "Item Visibility", "visible", "unavailable"),
        ("status", "Show on website", "yes", "no"),
        ("status", "Can be Sold", "True", "False"),
        ("status", "Allow Purchases?", "Y", "N"),
        ("status", "Is Published", "x", ""),
    ],
)
def test_a_column_about_selling_is_asked_for(tmp_path, field, column, shown, hidden):
    table = f"title,price,{column}\nMug,1,{shown}\nCap,1,{hidden}"
    assert list(advised(tmp_path, table, ("will then be sold", f"{field}={shlex.quote(column)}"))) == ["Mug"]


def test_an_unknown_status_is_sold_only_on_request(tmp_path):
    table = "title,price,{}\nMug,1,live\nCap,1,Coming soon"
    with pytest.raises(DataError, match="line 3: 'Coming soon'"):
        imported(tmp_path, table.format("Web status"))
    assert list(advised(tmp_path, table.format("Status"), ("will then be sold", "status="))) == ["Mug", "Cap"]


@pytest.mark.parametrize(
    ("column", "off", "on", "flag"),
    [
        ("Sale End", "2020-01-28", "2999-01-28", ""),
        ("On Sale", "no", "yes", ""),
        ("On Sale", "", "x", ""),
        ("Until", "2020-01-28", "", "sale_ends=Until"),
        ("Promo", "no", "yes", "on_sale=Promo"),
    ],
)
def test_a_sale_that_is_off_does_not_apply(tmp_path, column, off, on, flag):
    table = f"title,price,sale price,{column}\nMug,4,3,{off}\nCap,4,3,{on}"
    steps = [("line 2", flag)] if flag else []
    assert advised(tmp_path, table, *steps) == {"Mug": {(): (400, None)}, "Cap": {(): (300, None)}}


@pytest.mark.parametrize(("column", "steps"), [("Track Inventory", []), ("Tracked", [("line 2", "tracked=Tracked")])])
def test_stock_counts_only_where_it_is_tracked(tmp_path, column, steps):
    table = f"title,price,stock,{column}\nMug,4,0,none\nCap,4,0,by product"
    assert advised(tmp_path, table, *steps) == {"Mug": {(): (400, None)}, "Cap": {(): (400, 0)}}


def test_private_text_stays_out_of_the_pages_and_the_id(tmp_path):
    table = "Name,Price,Vendor,Manufacturer,Description,Sales Description\nMug,4,Acme,Kiln,Slow seller,Nice"
    with pytest.raises(DataError, match=r"could be the description.*description='Sales Description'"):
        imported(tmp_path, table)
    (mug,), _ = imported(tmp_path, table, columns={"description": "Sales Description", "brand": ""})
    assert (mug.asin, mug.description, mug.facts) == ("mug", "Nice", [])


def test_columns_that_leave_no_doubt_do_not_stop_the_import(tmp_path):
    table = "title,price,Cost price,List price,Tax status,Visible,Publisher\nMug,5,2,5,none,yes,None"
    assert advised(tmp_path, table) == {"Mug": {(): (500, None)}}


def test_rows_without_a_title_become_variants(tmp_path):
    table = "Model,sku,title,size,price,status\nm,1,Tee,S,5,active\nm,2,,M,6,\nd,3,Cap,S,7,draft\nd,4,,M,8,"
    shop = advised(tmp_path, table, (r"line 3: .*no title \(rows like it: 2\)", "group=Model"))
    assert shop == {"Tee": {("s",): (500, None), ("m",): (600, None)}}


@pytest.mark.parametrize("flag", ["id=EAN", "id=title"])
def test_two_products_with_one_id_are_told_apart(tmp_path, flag):
    table = "code,EAN,title,price\nx,1,Mug,5\nx,2,Cap,6"
    assert advised(tmp_path, table, ("lines 2 and 3", flag)) == {"Mug": {(): (500, None)}, "Cap": {(): (600, None)}}


def test_a_parents_row_describes_its_variants_and_is_none_of_them(tmp_path):
    table = """sku,parent,title,size,price,status
    t1,t,Tee S,S,5,active
    t,,Soft Tee,,5,active
    t2,t,Tee M,M,6,active
    c,,Cap,,7,draft
    c1,c,Cap S,S,7,active"""
    assert advised(tmp_path, table) == {"Soft Tee": {("s",): (500, None), ("m",): (600, None)}}


def test_each_row_offers_only_the_values_that_it_lists(tmp_path):
    table = "title,color,size,price\nTee,Blue,S|M,5\nTee,Red,L,6\nTee,Green,M|L,7"
    assert list(advised(tmp_path, table)["Tee"]) == [
        ("blue", "s"),
        ("blue", "m"),
        ("red", "l"),
        ("green", "m"),
        ("green", "l"),
    ]


def test_the_command_refuses_a_table_without_tasks_and_takes_the_advice(tmp_path, empty_home):
    (tmp_path / "t").write_text("title:price:qty:On hand:Roast\nBeans:5:0:3:Dark")
    command = ["data", "import", "mine", "--products", tmp_path / "t", "--separator", ":", "--show", "Roast"]
    assert re.search("gives no task.*stock from 'qty'.*--column stock=NAME", run_cli(*command, status=1).stderr)
    assert not list(empty_home.rglob("*.pack"))
    printed = json.loads(run_cli(*command, "--column=brand=", "--column=stock=On hand", "--dry-run", "--json").stdout)
    assert (printed["variants"], printed["sold_out"]) == (1, 0)
    assert "Roast: Dark" in printed["pages"]["beans"]["features"]


def test_no_unknown_column_reaches_an_agent(tmp_path):
    file = shared("cases/exports/private_columns.csv")
    pack, summary = imported(tmp_path, file)
    known = "\n".join(",".join(line.split(",")[:4]) for line in file.read_text().splitlines())
    assert list(pack) == list(imported(tmp_path, known)[0])
    columns = "'supplierName', 'internalNotes', 'Costs', 'COGS', 'Wholesale', 'Vendor Email'"
    assert UNREAD.format(columns) in summary.notices


def test_null_is_empty_and_a_phrase_is_one_value(tmp_path):
    (striped, _), _ = imported(tmp_path, shared("cases/exports/scraped_table.csv"), show=["offers"])
    assert (striped.options, striped.facts) == ((), [("category", "Socks"), ("color", "black, white and red")])
    (milk,), _ = imported(tmp_path, "title,price,brand,stock,description,size\nMilk,1,NAN,NaN,NULL,N/A")
    assert (sold(milk), milk.description, milk.facts) == ({(): (100, None)}, "", [("brand", "NAN")])


def test_rows_are_grouped_and_shown_columns_become_features(tmp_path):
    table = """SKU,Name,Price (EUR),Colour,Size,Stock,Roast,Supplier,Organic,Weight,Status
    a1,Mug,8,Blue,,3,,Secret Ltd,no,1.5,active
    b1,Beans,12,,"250 g, 1 kg",in stock,Dark,Secret Ltd,yes,,active
    a2,Mug,9,Red,,0,,,,,
    a3,Mug,7,Red,,,,,,,active
    a3,Mug,7,Red,,,,,,,active
    c1,Cap,1,,,,,,,,draft
    d1,,,,,,,,,,
    e1,Rug,on request,,,,,,,,active"""
    pack, summary = imported(tmp_path, table, show=["Organic", "roast", "Weight"])
    assert {each.asin: sold(each) for each in pack} == {
        "a1": {("blue",): (800, 3), ("red",): (900, 0)},
        "b1": {(): (1200, None)},
        "a3": {(): (700, None)},
    }
    beans = pack.product("b1")
    assert (beans.title, beans.options) == ("Beans", (("size", ("250 g", "1 kg")),))
    assert (beans.bullets, beans.price_label) == (("Features: organic", "Roast: Dark"), "€12.00")
    assert pack.product("a1").bullets == ("Weight: 1.5",)
    assert summary.notices == [UNREAD.format("'Supplier'")]
    assert [first for _, first in sorted(skipped(summary).values())] == [6, 7, 8, 9]
