"""What holds for an export of any format."""

import csv
import gzip
import io
import json
import re

import openpyxl
import pytest

import shopfloor
from shopfloor.data.exports.importer import Export, import_export
from shopfloor.data.pack import open_pack
from shopfloor.errors import DataError, ShopfloorError, UsageError
from tests.exports import as_csv, awkward_shop, imported, skipped, sold
from tests.support import run_cli, shared

TABLES = [
    "shopify/products.csv",
    "woocommerce/sample_products.csv",
    "magento/configurable_products_first_32_rows.csv",
    "magento/products_gear_bags.csv",
    "made-up/shopify_like.csv",
]
CASES = [
    "woocommerce_styled_description",
    "woocommerce_spanish",
    "wix",
    "squarespace",
    "scraped_table",
    "private_columns",
]
PRICE_COLUMNS = {"variant price", "regular price", "sale price", "price", "special_price"}
PRICE_COLUMNS |= {"precio normal", "precio rebajado", "surcharge"}


def with_prices(rows, form):
    places = [place for place, name in enumerate(rows[0]) if name.lower() in PRICE_COLUMNS]
    return [rows[0], *([form(float(c)) if n in places and c else c for n, c in enumerate(row)] for row in rows[1:])]


def as_workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in with_prices(rows, float):
        book.active.append(row)
    book.save(file)
    return file.getvalue()


RESAVED = {
    "german excel": lambda rows: as_csv(with_prices(rows, lambda p: f"{p:.2f}".replace(".", ",")), ";").encode(
        "cp1252"
    ),
    "unicode text": lambda rows: as_csv(rows, "\t").replace("\n", "\r\n").encode("utf-16"),
    "signs": lambda rows: as_csv(with_prices(rows, "$ {:,.2f}".format)).encode("utf-8-sig"),
    "title, case and gaps": lambda rows: as_csv(
        [["Stock list"], [], [*map(str.upper, rows[0])], [], *rows[1:], [""] * 3]
    ),
    "columns reversed": lambda rows: as_csv([row[::-1] for row in rows]),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "json lines": lambda rows: "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:]),
    "workbook": as_workbook,
}


@pytest.mark.parametrize(
    "name", [*(f"catalogues/{name}" for name in TABLES), *(f"cases/exports/{name}.csv" for name in CASES)]
)
def test_resaved_tables_give_the_same_digest(tmp_path, name):
    file = shared(name)
    rows = list(csv.reader(io.StringIO(file.read_text("utf-8-sig"))))
    rows = [(row + [""] * len(rows[0]))[: len(rows[0])] for row in rows]
    digests = {form: imported(tmp_path, resave(rows))[0].info.digest for form, resave in RESAVED.items()}
    assert digests == dict.fromkeys(RESAVED, imported(tmp_path, file)[0].info.digest)


@pytest.mark.parametrize("name", ["merchant_feed_like.xml", "amazon_reviews_2023_like.jsonl"])
def test_resaved_feeds_give_the_same_digest(tmp_path, name):
    text = shared(f"catalogues/made-up/{name}").read_text().replace("Linen", "Crème").replace("\n", "\r\n")
    packs = [imported(tmp_path, text.encode(each))[0] for each in ("utf-8", "utf-8-sig", "utf-16", "cp1252")]
    assert {(pack.info.digest, pack.product_at(0).title) for pack in packs} == {
        (packs[0].info.digest, "Crème Tea Towel")
    }


def priced(tmp_path, *prices, **reading):
    rows = [["title", "price"], *([f"Mug {number}", price] for number, price in enumerate(prices))]
    pack, summary = imported(tmp_path, as_csv(rows), **reading)
    return [product.price_label for product in pack], summary.notices


@pytest.mark.parametrize(
    ("prices", "reading", "labels"),
    [
        (["1.036,00 €", "1 299", "12,-"], {}, ["€1036.00", "€1299.00", "€12.00"]),
        (["£1,036", "0.50"], {}, ["£1036.00", "£0.50"]),
        (["1.036", "8,50 zł"], {}, ["1036.00 PLN", "8.50 PLN"]),
        (["CHF 1'036.50", "8.5e+00"], {}, ["1036.50 CHF", "8.50 CHF"]),
        (["₹1,23,456", "８"], {}, ["₹123456.00", "₹8.00"]),
        (["¥1,036"], {"decimal": "point"}, ["¥1036"]),
        (["1.036"], {"decimal": "comma", "currency": "eur"}, ["€1036.00"]),
        (["$5", "6 cad"], {}, ["5.00 CAD", "6.00 CAD"]),
        (["$5"], {"currency": "AUD"}, ["5.00 AUD"]),
        (["5 kr"], {}, ["5.00 kr"]),
    ],
)
def test_prices_as_people_write_them(tmp_path, prices, reading, labels):
    assert priced(tmp_path, *prices, **reading) == (labels, [])


def test_what_is_assumed_of_prices_is_said(tmp_path):
    assert priced(tmp_path, "5 €", currency="USD") == (
        ["€5.00"],
        ["The file's prices are in EUR, so --currency is not used."],
    )
    labels, (currency, rounding) = priced(tmp_path, "0.125")
    assert labels == ["$0.13"]
    assert "--currency" in currency
    assert "rounded: 1" in rounding


@pytest.mark.parametrize(
    ("prices", "message"),
    [
        (["12", "1,036"], "could be 1036 or 1.036.*--decimal point"),
        (["1.50", "1.036", "2,50"], "--decimal comma"),
        *((["1", negative], "negative.*--column price=") for negative in ("-5", "$-5.00", "(5.00)", "−5 €")),
        *((["1", odd], "not one number") for odd in ("10-20", "2 for 5", "1.2k", "5 per kg", "1.2.3", "9" * 99, "٥")),
        (["5 €", "£5"], "in GBP, and earlier ones are in EUR"),
        (["5 €", "$5"], "one currency"),
    ],
)
def test_a_doubtful_price_stops_the_import(tmp_path, prices, message):
    with pytest.raises(DataError, match=f"line 3: .*{message}"):
        priced(tmp_path, *prices)


@pytest.mark.parametrize(
    ("content", "reading", "message"),
    [
        ("sku,title,price\n1,A,1\n8.71E+12,B,1", {}, r"line 3: '8.71E\+12'.*--column id="),
        ("title,price\nA,8,50", {}, "line 2: the row has 3 cells"),
        ("title,price,stock\nA,1,some", {}, "line 2: the stock 'some'"),
        ("Artikel;Preis\nA;1", {}, "--column title=NAME --column price=NAME.*'Artikel', 'Preis'"),
        ("Artikel;Preis\nA;1", {"columns": {"title": "Name"}}, "no column 'Name'"),
        ("title,price\nA,1", {"columns": {"colour": "title"}}, "cannot set 'colour'"),
        ("title,price\nA,1", {"currency": "money"}, "three-letter code"),
        ("title,price\nA,", {}, "no product to sell.*no price: 1"),
        ("title:price\nA:1", {}, "'title:price'.*--separator"),
        ("title,price\nA,1", {"separator": ";;"}, "--separator takes one mark"),
        ('{"title": "A", "price": 1}', {"separator": ";"}, "Leave out --separator"),
        ("title,price\nA,1", {"show": ["Roast"]}, "no column 'Roast'"),
        ("title,price,Price\nA,5,600", {}, "two columns 'price'"),
        ("title,price,status\nA,1,Entwurf", {}, "line 2: 'Entwurf'.*Write `active` or `draft`"),
        ("title,price,availability\nA,1,agotado", {}, "line 2: 'agotado'.*is unclear"),
        ("title,price", {}, "only a header"),
        ("\n", {}, "is empty"),
        ("sep=;", {}, "no column"),
        ("title,price\nA,1", {"columns": {"price": ""}}, "clearly the price"),
        ("title,price\nA,4\nB,5\nTotal,9", {}, "line 4: 'Total'.*Delete the row"),
        ("title,price,status\nA,1,active\nB,1,", {}, "line 3: ''.*will then be sold"),
        ("<html><body>Log in</body></html>", {}, "not a web page"),
        ("<rss><item>", {}, "not well-formed"),
        ('{"products": [{"title": "A"', {}, "truncated"),
        ("[[1]]", {}, "not an object"),
        ('[{"asin": "A", "name": "B", "pricing": "$1"}]', {}, "--attributes"),
        ('{"handle": "a", "title": "A", "variants": 3}', {}, "should hold JSON objects"),
        (f"title,price,description\nA,1,{'<div>' * 30_000}", {}, "HTML tags"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_export_is_named_and_leaves_the_earlier_pack(tmp_path, content, reading, message):
    earlier, _ = imported(tmp_path, "title,price\nMug,1")
    (tmp_path / "bad").write_text(content)
    with pytest.raises(ShopfloorError, match=message):
        import_export(earlier.path, Export(tmp_path / "bad", **reading))
    assert open_pack(earlier.path).info.digest == earlier.info.digest


def test_columns_can_be_named_and_other_encodings_too(tmp_path):
    table = "Nr;Artykuł;Cena;Smak\n7;Herbata Łódź;4,5;Mięta\n8;Herbata Łódź;5;Róża".encode("cp1250")
    columns = {"id": "nr", "title": "Artykuł", "price": "Cena", "option1": "Smak"}
    (tea,) = imported(tmp_path, table, columns=columns, encoding="cp1250")[0]
    assert (tea.asin, tea.title, sold(tea)) == ("7", "Herbata Łódź", {("mięta",): (450, None), ("róża",): (500, None)})


@pytest.mark.parametrize(
    ("table", "reading"),
    [
        ("title,price\na;b;c|d|e|f,1", {}),
        ("Our list, spring\nMade by Ann, Bo, Cy\n\ntitle\tprice\na;b;c|d|e|f\t1", {}),
        ('List,for,you\n"title";"price";Size (x,y,z,w)\n"a;b;c|d|e|f";1;', {}),
        ('title, price, "a;\nb;c;d"\na;b;c|d|e|f, 1', {}),
        ("sep=:\ntitle:price:a,b,c,d\na;b;c|d|e|f:1", {}),
        ("title:price\na;b;c|d|e|f:1", {"separator": ":"}),
        ("title\tprice\tx,y,z,w\na;b;c|d|e|f\t1", {"separator": "tab"}),
    ],
)
def test_the_header_alone_shows_the_separator(tmp_path, table, reading):
    assert [(each.title, each.prices) for each in imported(tmp_path, table, **reading)[0]] == [("a;b;c|d|e|f", (1,))]


def test_any_format_can_show_a_further_column(tmp_path):
    table = "Handle,Title,Variant Price,Care,Cost per item\nmug,Mug,5,Wash by hand,2"
    assert imported(tmp_path, table)[0].product("mug").bullets == ()
    assert imported(tmp_path, table, show=["care"])[0].product("mug").bullets == ("Care: Wash by hand",)


def test_every_row_is_kept_or_counted(tmp_path):
    _, summary = imported(tmp_path, "My shop\n\ntitle,price\nA,1\n,\ntitle,price\nA,1\nB,2\n")
    repeated = {"the header again": (1, 6), "repeats an earlier product or variant": (1, 7)}
    assert (summary.rows, summary.variants) == (7, 2)
    assert skipped(summary) == {"above the header": (1, 1), "empty": (2, 2), **repeated}


def test_a_line_that_names_the_separator_is_no_row(tmp_path):
    _, summary = imported(tmp_path, "sep=;\ntitle;price\nA;1")
    assert (summary.rows, skipped(summary)) == (1, {})


def test_markup_stays_text_and_a_description_becomes_text(tmp_path):
    html = "<style>p{}</style><p>Cr&egrave;me <b>W</b>are</p><ul><li>1 &lt; 2</li></ul><script>alert(1)</script>"
    row = {"id": '"><i>', "title": "<script>x</script>\nMug", "price": 1, "description": html, "image": "javascript:1"}
    pack, _ = imported(tmp_path, as_csv([row]))
    (mug,) = pack
    assert (mug.title, mug.description, mug.image) == ("<script>x</script> Mug", "Crème Ware • 1 < 2", "")
    shop = shopfloor.load(pack.path)
    results = shop.step(shop.reset(0), "search[mug]")
    for state in (results, shop.step(results, 'click["><i>]')):
        assert "&lt;script&gt;x" in shop.page(state).html
        assert not re.search("<script>x|<i>", shop.page(state).html)


def test_every_id_can_be_clicked(tmp_path):
    ids = ["a-very-long-handle-of-a-product", "Ab", "aB", "features", "x[1]"]
    pack, summary = imported(tmp_path, as_csv([{"id": each, "title": "Mug", "price": 1} for each in ids]))
    assert summary.renamed == {"aB": "aB-2", "features": "features-2", "x[1]": "x(1)"}
    shop = shopfloor.load(pack.path)
    results = shop.step(shop.reset(0), "search[mug]")
    opened = [shop.step(results, f"click[{each.asin}]") for each in pack]
    assert [(state.view, state.asin) for state in opened] == [("item", each.asin) for each in pack]


def test_the_first_products_of_an_export_are_a_shop(tmp_path, empty_home):
    pack, _ = imported(tmp_path, awkward_shop(1), currency="EUR")
    shop = shopfloor.load(pack.path, num_products=9)
    assert (list(shop.pack), shop.reward) == (list(pack)[:9], "strict")
    assert "€" in shop.tasks[0].instruction


def test_only_an_exports_pack_has_the_newer_format(tmp_path, sample_shop):
    packs = (sample_shop.pack, imported(tmp_path, "title,price\nMug,1")[0])
    assert [pack.path.read_bytes()[16] for pack in packs] == [1, 2]


def test_a_shop_with_nothing_in_stock_says_why_it_has_no_tasks(tmp_path):
    export = "Handle,Title,Variant Price,Variant Inventory Tracker,Variant Inventory Qty\nm,Mug,1,shopify,0\nc,Cap,0,,"
    pack, _ = imported(tmp_path, export)
    for suite in ("classic", "cart"):
        with pytest.raises(UsageError, match="in stock"):
            shopfloor.ShopSpec(suite, str(pack.path)).open().split("test")


def test_a_dry_run_reports_and_stores_nothing(empty_home):
    file = shared("catalogues/woocommerce/sample_products.csv")
    printed = run_cli("data", "import", "mine", "--products", file, "--dry-run", "--currency", "GBP").stdout
    for part in ("WooCommerce", "Rows read: 24", "kept: 12", "hidden: 1 (the first is line 9)", "£2.00 to £90.00"):
        assert part in printed
    assert "Classic tasks: 36 (15 test" in printed
    assert printed.count("[SEP] Buy Now") == 3
    assert not empty_home.exists()


def test_an_encoding_for_a_workbook_is_refused(tmp_path):
    with pytest.raises(UsageError, match="Leave out --encoding"):
        imported(tmp_path, as_workbook([["title", "price"], ["Mug", "1"]]), encoding="cp1250")


def test_a_number_in_a_field_of_text_is_text(tmp_path):
    (book,), _ = imported(tmp_path, json.dumps([{"id": 7, "title": 1984, "brand": 3, "description": 5, "price": 1}]))
    assert (book.asin, book.title, book.description, book.facts) == ("7", "1984", "5", [("brand", "3")])


def test_a_lone_surrogate_in_an_export_becomes_a_question_mark(tmp_path):
    record = {"title": "Mug \ud83d", "price": 1, "finish": "matt \ud83d", "color": "red \ud83d, blue"}
    (mug,), _ = imported(tmp_path, json.dumps([record]), show=["finish"])
    assert (mug.title, mug.facts, mug.options) == ("Mug ?", [("finish", "matt ?")], (("color", ("red ?", "blue")),))
