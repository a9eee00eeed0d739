"""Each format's own rules, on its maker's sample and on small files."""

import json

import pyarrow
import pyarrow.parquet
import pytest

from shopfloor.errors import DataError
from tests.exports import as_csv, imported, skipped, sold
from tests.support import shared

SAMPLES = {
    "shopify/products.csv": ("Shopify", 7, 1, 3, [10, 30]),
    "woocommerce/sample_products.csv": ("WooCommerce", 24, 12, 19, [2, 90]),
    "magento/configurable_products_first_32_rows.csv": ("Magento", 32, 2, 30, [52, 70]),
    "magento/products_gear_bags.csv": ("plain", 14, 14, 14, [24, 74]),
    "made-up/shopify_like.csv": ("Shopify", 2, 1, 2, [8.5, 9]),
    "made-up/merchant_feed_like.xml": ("Google", 2, 1, 2, [8.5, 9]),
    "made-up/amazon_reviews_2023_like.jsonl": ("Amazon", 1, 1, 1, [8.5, 8.5]),
}


def test_every_sample_is_listed():
    files = {file for file in shared("catalogues").glob("*/*") if not file.name.startswith("LICENSE")}
    assert files == {shared(f"catalogues/{name}") for name in SAMPLES}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_gives_what_it_holds(tmp_path, name):
    pack, summary = imported(tmp_path, shared(f"catalogues/{name}"))
    format, *counts = SAMPLES[name]
    assert format in summary.format
    assert [summary.rows, len(pack), summary.variants, summary.to_json()["prices"]] == counts


def test_woocommerces_sample(tmp_path):
    pack, summary = imported(tmp_path, shared("catalogues/woocommerce/sample_products.csv"))
    assert skipped(summary) == {"hidden": (1, 9), "a grouped product": (1, 17), "an external product": (1, 18)}
    assert sold(pack.product("cc-hoodie"))["red", "no"] == (4200, None)
    assert sold(pack.product("cc-belt")) == {(): (5500, None)}
    # Its variations name a colour, and take any size.
    tee = pack.product("cc-tee")
    assert (list(sold(tee)), dict(tee.options)["size"]) == (
        [("blue",), ("green",), ("red",)],
        ("large", "medium", "small"),
    )


def test_shopifys_sample(tmp_path):
    pack, summary = imported(tmp_path, shared("catalogues/shopify/products.csv"))
    (shoe,) = pack
    assert sold(shoe) == {("white", "9.5"): (1000, None), ("black", "10"): (2000, 150), ("blue", "6"): (3000, 150)}
    assert shoe.asin == "hightop-sports-sneaker"
    assert ("brand", "Acme Shoe Co.") in shoe.facts
    assert skipped(summary) == {"only a further picture or metafield": (3, 3)}


OLDER = "Handle,Title,Body (HTML),Published,Status,Option1 Name,Option1 Value,Variant Price,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy"  # noqa: E501
NEWER = "URL handle,Title,Description,Published on online store,Status,Option1 name,Option1 value,Price,Inventory tracker,Inventory quantity,Continue selling when out of stock"  # noqa: E501
SHOPIFY_ROWS = """
tee,,,,,,M,11,shopify,-2,DENY
mug,Mug,<p>Big</p>,TRUE,active,Title,Default Title,8,,0,deny
tee,Tee,Soft,TRUE,Active,Size,S,10,shopify,4,deny
tee,,,,,,L,12,shopify,0,CONTINUE
cap,Cap,,TRUE,draft,Size,S,5,,,
cap,,,,,,M,5,,,
hat,Hat,,FALSE,active,Title,Default Title,5,,,
"""


def test_shopifys_three_forms_give_one_shop(tmp_path):
    def variant(value, price, quantity, policy="deny", management="shopify"):
        stock = {"inventory_quantity": quantity, "inventory_policy": policy, "inventory_management": management}
        return {"option1": value, "option2": None, "price": price, **stock}

    def product(handle, body, option, *variants, **more):
        described = {"handle": handle, "title": handle.title(), "body_html": body, "published_at": "2024-01-01"}
        return described | {"options": [{"name": option}], "variants": variants, **more}

    pages = [
        [
            product(
                "tee", "Soft", "Size", variant("M", "11.00", -2), variant("S", 10, 4), variant("L", "12", 0, "continue")
            )
        ],
        [
            product("mug", "<p>Big</p>", "Title", variant("Default Title", "8.00", 0, management=None)),
            product("cap", "", "Size", variant("S", "5", 1), status="draft"),
            product("hat", "", "Size", variant("S", "5", 1), published_at=None),
        ],
    ]
    pack, summary = imported(tmp_path, OLDER + SHOPIFY_ROWS)
    assert sold(pack.product("tee")) == {("m",): (1100, 0), ("s",): (1000, 4), ("l",): (1200, None)}
    assert (sold(pack.product("mug")), pack.product("mug").facts) == ({(): (800, None)}, [])
    assert skipped(summary) == {"a draft or unpublished": (3, 6)}
    for other in (NEWER + SHOPIFY_ROWS, "\n".join(json.dumps({"products": page}) for page in pages)):
        assert imported(tmp_path, other)[0].info.digest == pack.info.digest


def test_a_storefronts_json_says_what_is_sold_out(tmp_path):
    variants = [
        {"option1": "S", "price": "5.00", "available": True},
        {"option1": "M", "price": "5.00", "available": False},
    ]
    products = [{"handle": "tee", "title": "Tee", "tags": ["a b"], "options": [{"name": "Size"}], "variants": variants}]
    (tee,) = imported(tmp_path, json.dumps({"products": products}))[0]
    assert (sold(tee), tee.facts) == ({("s",): (500, None), ("m",): (500, 0)}, [("tags", "a b")])


def test_woocommerces_rules(tmp_path):
    def row(number, kind, **more):
        return {"ID": number, "Type": kind, "Name": f"P &amp; {number}", "Published": 1, "Regular price": 10, **more}

    def size(value):
        return {"Attribute 1 name": "Size", "Attribute 1 value(s)": value}

    rows = [
        row(2, "variation", Parent="id:1", Stock="parent", **size("S\\, short")),
        row(1, "variable", Stock=7, Description="One\\ntwo", **size("S\\, short, M, L, XL")),
        row(3, "variation", Parent="id:1", **{"In stock?": 0}, **size("M")),
        row(4, "variation", Parent="id:1", Published=0, **size("L")),
        row(5, "simple", Published="'-1"),
        row(6, "variation", Parent="id:99"),
        row(7, "simple", Stock=0, **{"Sale price": 5, "Date sale price ends": "2013-06-07 23:59:59"}),
        row(
            8,
            "simple",
            Stock=0,
            **{"Sale price": 5, "Date sale price starts": "1/2/13", "Backorders allowed?": "notify"},
        ),
        row(9, "variable"),
    ]
    pack, summary = imported(tmp_path, as_csv(rows))
    assert [sold(each) for each in pack] == [
        {("s, short",): (1000, 7), ("m",): (1000, 0)},
        {(): (1000, 0)},
        {(): (500, None)},
    ]
    assert (pack.product("1").title, pack.product("1").description) == ("P & 1", "One two")
    assert skipped(summary) == {
        "a draft or unpublished": (2, 5),
        "a variant whose product is not in the file": (1, 7),
        "a product with no variant to sell": (1, 10),
    }


def test_magentos_rules(tmp_path):
    def row(sku, kind="simple", **more):
        stock = {"qty": "3.0000", "is_in_stock": 1, "manage_stock": 0, "use_config_manage_stock": 1}
        return {"sku": sku, "product_type": kind, "name": sku, "product_online": 1, "price": "9.990000"} | stock | more

    unseen = {"visibility": "Not Visible Individually"}
    rows = [
        row("s", manage_stock=1, **unseen),
        row("m", is_in_stock=0, special_price=5),
        row("l", product_online=2, **unseen),
        row(
            "tee",
            "configurable",
            configurable_variations="sku=s,size=S|sku=m,size=M|sku=l,size=L",
            categories="Default Category/Men/Tops, Tees,Default Category",
            additional_attributes="has_options=1,material=Wool|Silk,eco=Yes,sale=No",
        ),
        row("tee", store_view_code="fr"),
        row("kit", "bundle"),
        row("part", **unseen),
    ]
    pack, summary = imported(tmp_path, as_csv(rows))
    assert {each.asin: sold(each) for each in pack} == {
        "tee": {("s",): (999, 3), ("m",): (500, 0)},
        "m": {(): (500, 0)},
    }
    assert pack.product("tee").bullets == ("Category: Men, Tops, Tees", "Material: Wool, Silk", "Features: eco")
    assert pack.product("tee").category == "Tops, Tees"
    assert set(skipped(summary)) == {"a draft or unpublished", "for another store view", "a grouped product", "hidden"}


FEED = [
    {"id": "1", "item_group_id": "tee", "title": "Crème Tee - Blue", "color": "Blue", "price": "19.50 EUR"},
    {"id": "3", "item_group_id": "tea", "title": "Tea (Mint)", "price": "4 EUR", "product_type": "Food > Teas"},
    {"id": "2", "item_group_id": "tee", "title": "Crème Tee - Red", "color": "Red", "price": "19.50 EUR"}
    | {"sale_price": "15 EUR", "sale_price_effective_date": "2020-01-01T00:00Z/2999-01-01T00:00Z"},
    {"id": "4", "item_group_id": "tea", "title": "Tea (Rose)", "price": "5 EUR", "availability": "out_of_stock"},
]


def as_xml(root, tag, more=""):
    items = (
        "".join(f"<g:{name}>{text.replace('>', '&gt;')}</g:{name}>" for name, text in item.items()) for item in FEED
    )
    return (
        f'<{root} xmlns:g="g"><title>Shop</title>{"".join(f"<{tag}>{more}{item}</{tag}>" for item in items)}</{root}>'
    )


def test_a_merchant_feed_is_the_same_as_text_rss_and_atom(tmp_path):
    pack, _ = imported(tmp_path, as_csv(FEED, "\t"))
    assert [(each.title, each.price_label, sold(each)) for each in pack] == [
        ("Crème Tee", "€15.00 to €19.50", {("blue",): (1950, None), ("red",): (1500, None)}),
        ("Tea", "€4.00", {("tea (mint)",): (400, None), ("tea (rose)",): (500, 0)}),
    ]
    shipping = "<g:shipping><g:price>3 USD</g:price></g:shipping>"
    declared = f'<?xml version="1.0" encoding="cp850"?>{as_xml("rss", "item")}'.encode("cp850")
    for feed in (as_xml("rss", "item", shipping), as_xml("feed", "entry").encode("utf-16"), declared):
        assert imported(tmp_path, feed)[0].info.digest == pack.info.digest


def test_a_feeds_details_and_highlights(tmp_path):
    detail = "<g:section_name>A</g:section_name>\n<g:attribute_name>Fit</g:attribute_name><g:attribute_value>Slim</g:attribute_value>"  # noqa: E501
    more = f"<g:product_detail>{detail}</g:product_detail>" + "<g:product_highlight>Warm, dry</g:product_highlight>"
    assert imported(tmp_path, as_xml("rss", "item", more))[0].product("tee").bullets == ("Warm, dry", "Fit: Slim")


@pytest.mark.parametrize("doctype", ['[<!ENTITY e "text">]', '[<!ENTITY e SYSTEM "note.txt">]', 'SYSTEM "feed.dtd"'])
def test_no_xml_entity_is_expanded(tmp_path, doctype):
    with pytest.raises(DataError, match="entity 'e' is not expanded"):
        imported(tmp_path, f"<!DOCTYPE rss {doctype}>{as_xml('rss', 'item', '<description>&e;</description>')}")


def test_amazons_json_lines_and_parquet(tmp_path):
    def item(asin, price):
        texts = {"title": "Towel", "features": ["Soft", "Dries fast"], "description": ["A <b> is text.", "More."]}
        return {"parent_asin": asin, "main_category": "Home", "price": price, "store": "Acme", **texts}

    items = [item("B1", 8.5), item("B2", None), item("B3", "from 3.99"), item("B4", "—")]
    more = {"details": {"Color": "Blue", "Rank": {"Home": 3}}, "images": [{"large": "https://example.com/a.jpg"}]}
    pack, summary = imported(tmp_path, "\n".join(json.dumps(each | more) for each in items))
    (towel,) = pack
    assert towel.bullets == ("Soft", "Dries fast", "Category: Home", "Brand: Acme", "Color: Blue")
    assert (towel.description, skipped(summary), summary.notices) == ("A <b> is text. More.", {"no price": (3, 2)}, [])
    more = {"details": json.dumps(more["details"]), "images": {"large": ["https://example.com/a.jpg"]}}
    rows = [each | more | {"price": str(each["price"])} for each in items]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "meta.parquet")
    assert imported(tmp_path, tmp_path / "meta.parquet")[0].info.digest == pack.info.digest


def test_a_plain_table_groups_its_rows_and_keeps_private_columns_off_the_pages(tmp_path):
    table = """SKU,Name,Price (EUR),Colour,Size,Stock,Roast,Supplier,Organic,Weight,Status
    a1,Mug,8,Blue,,3,,Secret Ltd,no,1.5,active
    b1,Beans,12,,"250 g, 1 kg",in stock,Dark,Secret Ltd,yes,,
    a2,Mug,9,Red,,0,,,,,
    a3,Mug,7,Red,,,,,,,
    b1,Table,1,,,,,,,,
    c1,Cap,1,,,,,,,,draft
    d1,,1,,,,,,,,
    e1,Rug,on request,,,,,,,,"""
    pack, summary = imported(tmp_path, table)
    assert {each.asin: sold(each) for each in pack} == {
        "a1": {("blue",): (800, 3), ("red",): (900, 0)},
        "b1": {(): (1200, None)},
        "a3": {(): (700, None)},
    }
    beans = pack.product("b1")
    assert (beans.title, beans.options) == ("Beans", (("size", ("250 g", "1 kg")),))
    assert (beans.bullets, beans.price_label) == (("Features: organic", "Roast: Dark"), "€12.00")
    assert summary.notices == ["These other columns are shown to agents as features: organic, roast."]
    assert [first for _, first in sorted(skipped(summary).values())] == [6, 7, 8, 9]
