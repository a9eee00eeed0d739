"""Each format's own rules, on its maker's sample and on small files."""

import json
import re
from datetime import date

import pyarrow
import pyarrow.parquet
import pytest

from shopfloor.data.exports import sales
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
    pack, summary = imported(tmp_path, as_csv(rows), show=["eco", "sale"])
    assert {each.asin: sold(each) for each in pack} == {
        "tee": {("s",): (999, 3), ("m",): (500, 0)},
        "m": {(): (500, 0)},
    }
    assert pack.product("tee").bullets == ("Category: Men, Tops, Tees", "Material: Wool, Silk", "Features: eco")
    assert pack.product("tee").category == "Tops, Tees"
    assert set(skipped(summary)) == {"a draft or unpublished", "for another store view", "a grouped product", "hidden"}


def test_only_known_or_shown_attributes_of_magento_reach_an_agent(tmp_path):
    table = 'sku,name,product_online,price,additional_attributes\nm,Mug,1,5,"supplier=Acme,size=1,glaze_kind=Ash"'
    (mug,), summary = imported(tmp_path, table)
    assert mug.bullets == ("Size: 1",)
    assert "Agents do not see these attributes: 'supplier', 'glaze kind'. --show NAME adds one." in summary.notices
    (mug,), _ = imported(tmp_path, table, show=["glaze_kind"])
    assert mug.bullets == ("Size: 1", "Glaze kind: Ash")


def test_an_expired_item_of_a_feed_is_left_out(tmp_path):
    rows = "1,Mug,5,,2020-01-01T10:00Z\n2,Cap,5,,2999-01-01\n3,Hat,5,,"
    pack, summary = imported(tmp_path, f"id,title,price,image_link,expiration_date\n{rows}")
    assert (list(shop_of(pack)), skipped(summary)) == (["Cap", "Hat"], {"past its expiration date": (1, 2)})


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
        ("Tea", "€4.00", {("mint",): (400, None), ("rose",): (500, 0)}),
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


def case(name):
    return shared(f"cases/exports/{name}")


def shop_of(pack):
    return {each.title: sold(each) for each in pack}


@pytest.mark.parametrize(
    ("name", "shop"),
    [
        ("woocommerce_styled_description.csv", {"Desk Lamp": {(): (2400, None)}, "Desk Fan": {(): (1900, None)}}),
        ("woocommerce_spanish.csv", {"Manta de lana": {("rojo",): (3000, 3), ("azul",): (4000, 0)}}),
        ("wix.csv", {"Wool Rug": {("small",): (8000, None), ("large",): (12800, 0)}}),
        ("squarespace.csv", {"Rain Coat": {("s",): (8000, 0), ("m",): (8500, 6)}}),
        (
            "merchant_structured.xml",
            {"Cloud Down Quilt for Cold Nights - Single": {("9 tog",): (7000, None), ("13 tog",): (8500, None)}},
        ),
    ],
)
def test_exports_that_were_misread(tmp_path, name, shop):
    assert shop_of(imported(tmp_path, case(name))[0]) == shop


def test_xml_without_items_names_the_elements_expected(tmp_path):
    with pytest.raises(DataError, match="no <item> or <entry> element"):
        imported(tmp_path, case("products_not_items.xml"))


@pytest.mark.parametrize(
    ("proof", "cents"), [("12/28/26", 1500), ("28/12/26", 2000), ("2026-12-28", None), ("12/12/26", None)]
)
def test_a_column_decides_the_order_of_day_and_month(tmp_path, monkeypatch, proof, cents):
    class MidJanuary(date):
        @classmethod
        def today(cls):
            return cls(2027, 1, 15)

    monkeypatch.setattr(sales, "date", MidJanuary)
    header, tray, bowl = case("magento_short_dates.csv").read_text().replace("12/28/26", proof).splitlines()
    for table in (f"{header}\n{tray}\n{bowl}", f"{header}\n{bowl}\n{tray}"):
        if cents is None:
            with pytest.raises(DataError, match=r"unclear dates.*1/2/27"):
                imported(tmp_path, table)
        else:
            assert shop_of(imported(tmp_path, table)[0]) == {
                "Oak Tray": {(): (2400, None)},
                "Ash Bowl": {(): (cents, None)},
            }


WOOCOMMERCE_HEADERS = {
    "en": "Type,SKU,Name,Published,Visibility in catalog,Description,Date sale price ends,In stock?,Stock,"
    "Backorders allowed?,Sale price,Regular price,Categories,Tags,Parent,Attribute 1 name,Attribute 1 value(s)",
    "de": 'Typ,Artikelnummer,Name,Veröffentlicht,Sichtbarkeit im Katalog,Beschreibung,"Datum, an dem Angebotspreis '
    'endet",Vorrätig?,Bestand,Lieferrückstande erlaubt?,Angebotspreis,Regulärer Preis,Kategorien,Schlagwörter,'
    "Übergeordnetes Produkt,Attribut 1 Name,Attribut 1 Wert(e)",
    "fr": "Type,UGS,Nom,Publié,Visibilité dans le catalogue,Description,Date de fin de promo,En stock\xa0?,Stock,"
    "Autoriser les commandes de produits en rupture\xa0?,Tarif promo,Tarif régulier,Catégories,Étiquettes,Parent,"
    "Nom de l’attribut 1,Valeur(s) de l’attribut 1 ",
    "es": "Tipo,SKU,Nombre,Publicado,Visibilidad en el catálogo,Descripción,Día en que termina el precio rebajado,"
    "¿En inventario?,Inventario,¿Permitir reservas de productos agotados?,Precio rebajado,Precio normal,Categorías,"
    "Etiquetas,Superior,Nombre del atributo 1,Valor(es) del atributo 1",
    "it": "Tipo,COD,Nome,Pubblicato,Visibilità nel catalogo,Descrizione,Data in cui termina l'offerta,In stock?,"
    "Magazzino,Abilita gli ordini arretrati?,Prezzo in offerta,Prezzo di listino,Categorie,Tag,Genitore,"
    "Attributo 1 nome,Attributo 1 valuta(e)",
    "nl": "Type,Artikelnummer,Naam,Gepubliceerd,Zichtbaarheid in catalogus,Beschrijving,Einddatum actieprijs,"
    "Op voorraad?,Voorraad,Nabestellingen toestaan?,Actieprijs,Reguliere prijs,Categorieën,Tags,Hoofd,"
    "Naam eigenschap 1,Waarde eigenschap 1",
    "pt": "Tipo,REF,Nome,Publicado,Visibilidade no catálogo,Descrição,Data de término do preço promocional,Em stock?,"
    "Stock,Permitir encomendas pendentes?,Preço promocional,Preço normal,Categorias,Etiquetas,Pai,Atributo 1 nome,"
    "Atributo 1 valor(es)",
    "br": "Tipo,SKU,Nome,Publicado,Visibilidade no catálogo,Descrição,Data de preço promocional termina em,"
    "Em estoque?,Estoque,São permitidas encomendas?,Preço promocional,Preço,Categorias,Tags,Ascendente,"
    "Nome do atributo 1,Valores do atributo 1",
}
WOOCOMMERCE_ROWS = """
1,variable,T,Tee,1,visible,Soft,,1,,0,,,Tops,cotton,,Size,"S, M, L"
2,variation,,,1,visible,,,1,3,0,"7,5",10,,,T,Size,S
3,variation,,,1,visible,,2013-01-01,1,0,1,5,10,,,T,Size,M
4,variation,,,1,visible,,,0,,0,,10,,,T,Size,L
5,simple,C,Cap,-1,visible,,,1,,0,,4,,,,,
6,simple,H,Hat,1,hidden,,,1,,0,,4,,,,,"""


@pytest.mark.parametrize("language", WOOCOMMERCE_HEADERS)
def test_woocommerce_in_its_main_languages(tmp_path, language):
    (tee,), _ = imported(tmp_path, f"ID,{WOOCOMMERCE_HEADERS[language]}{WOOCOMMERCE_ROWS}")
    assert sold(tee) == {("s",): (750, 3), ("m",): (1000, None), ("l",): (1000, 0)}
    assert (tee.asin, tee.title, tee.description, tee.bullets) == (
        "T",
        "Tee",
        "Soft",
        ("Category: Tops", "Tags: cotton"),
    )


@pytest.mark.parametrize("reading", [{}, {"columns": {"title": "Nazwa", "price": "Cena"}}])
def test_woocommerce_in_another_language_is_not_taken_for_a_plain_table(tmp_path, reading):
    with pytest.raises(DataError, match=r"WooCommerce.*English"):
        imported(tmp_path, "ID,Rodzaj,Nazwa,Opublikowano,Cena\n1,simple,Kubek,-1,5", **reading)


def test_a_reworded_header_of_a_whole_export_is_asked_for(tmp_path):
    header = f"ID,{WOOCOMMERCE_HEADERS['es']},Día en que empieza el precio rebajado" + ",Meta: x" * 20
    table = header.replace("Publicado", "Al aire") + WOOCOMMERCE_ROWS
    with pytest.raises(DataError, match="Or add --column published=NAME"):
        imported(tmp_path, table)
    assert list(shop_of(imported(tmp_path, table, columns={"published": "Al aire"})[0])) == ["Tee"]


def test_variations_without_their_attributes_are_refused(tmp_path):
    header = WOOCOMMERCE_HEADERS["en"].replace("Attribute", "Trait")
    with pytest.raises(DataError, match=r"line 3.*export all columns"):
        imported(tmp_path, f"ID,{header}{WOOCOMMERCE_ROWS}")


def test_the_error_names_an_attributes_unknown_header(tmp_path):
    header = WOOCOMMERCE_HEADERS["it"].replace("valuta(e)", "valori")
    with pytest.raises(DataError, match="not known: 'Attributo 1 valori'"):
        imported(tmp_path, f"ID,{header}{WOOCOMMERCE_ROWS}")


@pytest.mark.parametrize("word", ["visible", "on show"])
def test_an_attribute_that_may_be_hidden_is_shown_only_as_an_option(tmp_path, word):
    table = f"""Type,SKU,Name,Regular price,Parent,Attribute 1 name,Attribute 1 value(s),Attribute 1 {word}
    simple,m,Mug,5,,Supplier,Acme,0
    variable,c,Cap,,,Supplier,Acme,0
    variation,,,5,c,,,
    variable,t,Tee,,,Size,"S, M",0
    variation,,,5,t,Size,,"""
    pack, summary = imported(tmp_path, table)
    assert [(each.bullets, each.options) for each in pack] == [((), ()), ((), ()), ((), (("size", ("s", "m")),))]
    assert any(f"'Attribute 1 {word}'" in notice for notice in summary.notices) == (word != "visible")


OLDER_WIX = """\
handleId,fieldType,name,productImageUrl,price,surcharge,visible,discountMode,discountValue,inventory,cost,\
productOptionName1,productOptionDescription1,additionalInfoTitle1,additionalInfoDescription1
a,Variant,,,,-2.5,true,,,4,1,,"rgb(255,0,0):Red",,
a,Product,Tee,t.png;u.png,20.0,,true,AMOUNT,5.0,0,1,Color,"#00f:Blue;rgb(255,0,0):Red;#0f0:Green",Care,<p>Wash</p>
a,Variant,,,,,true,,,0,1,,#00f:Blue,,
a,Variant,,,,,false,,,9,1,,#0f0:Green,,
b,Product,Cap,,9.99,,true,PERCENT,10.0,OutOfStock,1,Ratio,4:3;16:9,,
c,Product,Hat,,5.0,,false,PERCENT,0.0,InStock,1,Size,S,,
c,Variant,,,,,true,,,InStock,1,,S,,
"""
NEWER_WIX = """\
handle,fieldType,name,visible,categorySlugs,media,price,strikethroughPrice,inventory,preOrderEnabled,\
productOptionName1,productOptionChoices1
a,PRODUCT,Tee,TRUE,summer-tops,,,,,,Color,#00F:Blue;#F00:Red
a,VARIANT,,TRUE,,,15,25,OUT_OF_STOCK,false,Color,Blue
a,VARIANT,,TRUE,,,12.5,25,0,true,Color,Red
a,MEDIA,,,,t.png,,,,,,
"""


def test_wixs_two_catalogues(tmp_path):
    (tee, cap), summary = imported(tmp_path, OLDER_WIX)
    assert (sold(tee), sold(cap)) == ({("red",): (1250, 4), ("blue",): (1500, 0)}, {(): (899, 0)})
    assert (tee.options, cap.options) == ((("color", ("blue", "red")),), (("ratio", ("4:3", "16:9")),))
    assert (tee.description, tee.bullets, skipped(summary)) == ("Care Wash", (), {"hidden": (3, 5)})
    (newer,), _ = imported(tmp_path, NEWER_WIX)
    assert (sold(newer), newer.category) == ({("blue",): (1500, 0), ("red",): (1250, None)}, "summer tops")
    assert newer.image == tee.image == "https://static.wixstatic.com/media/t.png"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("AMOUNT,5.0", "AMOUNT,19", "line 2.*price is -1.50"),
        ("AMOUNT", "", "PERCENT or"),
        ("b,Product", "b,", "line 6"),
    ],
)
def test_a_doubtful_wix_row_is_refused(tmp_path, old, new, message):
    with pytest.raises(DataError, match=message):
        imported(tmp_path, OLDER_WIX.replace(old, new))


@pytest.mark.parametrize(
    ("price", "variants"), [("100.0", {("small",): (8000, None), ("large",): (12800, 0)}), ("0.0", {(): (4800, 0)})]
)
def test_a_wix_variant_without_a_row_has_its_products_price(tmp_path, price, variants):
    rows = [row for row in case("wix.csv").read_text().splitlines() if "RUG-S" not in row]
    (rug,), summary = imported(tmp_path, "\n".join(rows).replace("100.0", price))
    assert sum("have no row" in notice for notice in summary.notices) == len(variants) - 1
    assert sold(rug) == variants


def test_wixs_headers_may_be_written_as_words(tmp_path):
    header, rows = OLDER_WIX.split("\n", 1)
    spaced = re.sub(r"(?=[A-Z\d])", " ", header)
    assert list(imported(tmp_path, f"{spaced}\n{rows}")[0]) == list(imported(tmp_path, OLDER_WIX)[0])


def test_an_id_is_the_same_however_its_accents_are_stored(tmp_path):
    table = "Handle,Title,Option1 Value,Variant Price\ncaf\u00e9,Mug,S,5\ncafe\u0301,,M,6"
    assert shop_of(imported(tmp_path, table)[0]) == {"Mug": {("s",): (500, None), ("m",): (600, None)}}


def test_squarespaces_rules(tmp_path):
    table = case("squarespace.csv").read_text().replace("/coats", '"/women/rain-coats, /new"')
    (coat,), _ = imported(tmp_path, table.replace("85.00,50.00,No,6", "85.00,50.00,Yes,Unlimited"))
    assert (sold(coat), coat.category_path) == ({("s",): (8000, 0), ("m",): (5000, None)}, "women › rain coats")
    header, first, second, hat = table.splitlines()
    with pytest.raises(DataError, match=r"line 4.*do not sort"):
        imported(tmp_path, "\n".join([header, first, hat, second]))


def feed_of(*items):
    filled = (
        f"<item><g:id>{n}</g:id><g:item_group_id>q</g:item_group_id><g:price>5</g:price>{item}</item>"
        for n, item in enumerate(items)
    )
    return f'<rss xmlns:g="http://base.google.com/ns/1.0">{"".join(filled)}</rss>'


STRUCTURED = (
    "<g:structured_title><g:content>Quilt: warm</g:content><g:digital_source_type>trained_algorithmic_media"
    "</g:digital_source_type></g:structured_title>"
)


@pytest.mark.parametrize(
    "feed",
    [
        feed_of(STRUCTURED),
        feed_of(f"<g:title/>{STRUCTURED}"),
        feed_of(f"<title>Quilt: warm</title>{STRUCTURED.replace('warm', 'cold')}"),
        feed_of("<title>Buy now</title><g:title>Quilt: warm</g:title><dc:title>Other</dc:title>"),
        feed_of("<g:title>Quilt: warm</g:title><title>Buy now</title>").replace("g:", "n:").replace(":g=", ":n="),
        'id\tstructured_title\tprice\n1\ttrained_algorithmic_media:"Quilt: warm"\t5',
        'id\ttitle\tstructured_title\tprice\n1\t\t:"Quilt: warm"\t5',
    ],
)
def test_a_feeds_item_has_one_title(tmp_path, feed):
    assert [each.title for each in imported(tmp_path, feed)[0]] == ["Quilt: warm"]


def test_a_structured_description_is_its_content(tmp_path):
    (quilt,), _ = imported(tmp_path, case("merchant_structured.xml"))
    assert quilt.description == "Boxed stitching keeps the filling even."


@pytest.mark.parametrize(
    ("titles", "title", "values"),
    [
        (["Tea 0.5 kg Tin", "Tea 1.5 kg Tin"], "Tea Tin", ("0.5 kg", "1.5 kg")),
        (["Boot - Size 8", "Boot - Size 9"], "Boot", ("size 8", "size 9")),
        (["Phone 14 Case", "Phone 15 Case"], "Phone Case", ("14", "15")),
        (["Mug", "Mug (Gift Box)"], "Mug", ("standard", "gift box")),
        (["Red on Blue", "Blue on Red"], "Red on Blue", ("red on blue", "blue on red")),
    ],
)
def test_variants_that_differ_in_their_titles_alone(tmp_path, titles, title, values):
    (product,), _ = imported(tmp_path, feed_of(*(f"<title>{each}</title>" for each in titles)))
    assert (product.title, product.options) == (title, (("variant", values),))
