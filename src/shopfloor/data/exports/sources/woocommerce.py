"""The CSV of WooCommerce's built-in exporter. A variation is a row that names its parent, by SKU or as `id:100`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from html import unescape
from typing import NamedTuple

from shopfloor.data.exports.items import (
    DRAFT,
    EXTERNAL,
    GROUPED,
    HIDDEN,
    SOLD_OUT,
    ExportItem,
    Source,
    description_of,
    first,
    named,
    path_of,
    split,
)
from shopfloor.data.exports.records import ExportTable, Record, plain_name, truth, whole
from shopfloor.data.exports.sales import Sales
from shopfloor.data.product import BRAND, TAGS
from shopfloor.errors import DataError
from shopfloor.storage.spreadsheets import Row

# The exporter writes its headers in its user's language, and its values in English. These are the headers in English,
# German, French, Spanish, Italian, Dutch and Portuguese, under the wordings of several releases.
_HEADERS = {
    "id": "SKU | Artikelnummer | UGS | COD | REF",
    "number": "ID",
    "kind": "Type | Typ | Tipo",
    "parent": "Parent | Übergeordnetes Produkt | Superior | Genitore | Hoofd | Pai | Ascendente | Produto ascendente",
    "title": "Name | Nom | Nombre | Nome | Naam",
    "description": "Description | Beschreibung | Descripción | Descrizione | Beschrijving | Descrição",
    "summary": (
        "Short description | Kurzbeschreibung | Description courte | Descripción corta | Breve descrizione | "
        "Korte beschrijving | Korte omschrijving | Descrição breve | Descrição curta"
    ),
    "brand": "Brands | Marken | Marques | Marcas | Marchi | Merken",
    "category": "Categories | Kategorien | Catégories | Categorías | Categorie | Categorieën | Categorias",
    "tags": "Tags | Schlagwörter | Étiquettes | Etiquetas | Etichette | Tag",
    "published": "Published | Veröffentlicht | Publié | Publicado | Pubblicato | Gepubliceerd",
    "visibility": (
        "Visibility in catalog | Visibility in catalogue | Sichtbarkeit im Katalog | Visibilité dans le catalogue | "
        "Visibilidad en el catálogo | Visibilità nel catalogo | Zichtbaarheid in catalogus | Visibilidade no catálogo"
    ),
    "price": (
        "Regular price | Regulärer Preis | Tarif régulier | Precio normal | Prezzo di listino | Reguliere prijs | "
        "Preço normal | Preço"
    ),
    "sale_price": (
        "Sale price | Angebotspreis | Tarif promo | Precio rebajado | Prezzo in offerta | Actieprijs | "
        "Precio de oferta | Preço promocional"
    ),
    "sale_starts": (
        "Date sale price starts | Datum, an dem Angebotspreis beginnt | Datum, an dem der Angebotspreis beginnt | "
        "Anfangsdatum des Verkaufspreises | Date de début de promo | Día en que empieza el precio rebajado | "
        "Data di partenza del prezzo in saldo | Startdatum actieprijs | Data de início do preço promocional | "
        "Data de preço promocional começa em | Fecha en que empieza el precio rebajado"
    ),
    "sale_ends": (
        "Date sale price ends | Datum, an dem Angebotspreis endet | Datum, an dem der Angebotspreis endet | "
        "Enddatum des Verkaufspreises | Date de fin de promo | Día en que termina el precio rebajado | "
        "Data in cui termina l'offerta | Termine data del prezzo di vendita | Einddatum actieprijs | "
        "Data de término do preço promocional | Data de preço promocional termina em | "
        "Fecha en que termina el precio de oferta"
    ),
    "in_stock": (
        "In stock? | Vorrätig? | En stock ? | En stock&nbsp;? | ¿En inventario? | ¿Existencias? | Op voorraad? | "
        "¿En stock? | Em stock? | Em estoque?"
    ),
    "stock": "Stock | Bestand | Lager | Inventario | Magazzino | Voorraad | Estoque",
    "backorders": (
        "Backorders allowed? | Lieferrückstände erlaubt? | Lieferrückstande erlaubt? | Rückstände erlaubt? | "
        "Autoriser les commandes de produits en rupture ? | Autoriser les commandes de produits en rupture&nbsp;? | "
        "¿Permitir reservas de productos agotados? | Abilita gli ordini arretrati? | Nabestellingen toestaan? | "
        "Permitir encomendas pendentes? | São permitidas encomendas?"
    ),
    "image": "Images | Bilder | Imágenes | Immagine | Afbeeldingen | Imagens",
}
# The headers of an attribute's name, values and visibility. 0 stands for its number.
_ATTRIBUTE_HEADERS = (
    (
        "Attribute 0 name | Attribut 0 Name | Nom de l'attribut 0 | Nom de l&rsquo;attribut 0 | "
        "Nombre del atributo 0 | Attributo 0 nome | Attribuut 0 naam | Naam eigenschap 0 | Atributo 0 nome | "
        "Nome do atributo 0"
    ),
    (
        "Attribute 0 value(s) | Attribut 0 Wert(e) | Valeur(s) de l'attribut 0 | Valeur(s) de l&rsquo;attribut 0 | "
        "Valor(es) del atributo 0 | Attributo 0 valuta(e) | Attribuut 0 waarde(n) | Waarde eigenschap 0 | "
        "Atributo 0 valor(es) | Valores do atributo 0"
    ),
    (
        "Attribute 0 visible | Attribut 0 sichtbar | Attribut 0 visible | Atributo visible 0 | Attributo 0 visibile | "
        "Attribuut 0 zichtbaar | Zichtbare eigenschap 0 | Atributo 0 visível | Visibilidade do atributo 0"
    ),
)
_NUMBER = re.compile(r"\d+")
_KIND = re.compile(r"(?:simple|variable|variation|grouped|external)(?:, \w+)*")
# An export of all columns has more than this.
_MANY_COLUMNS = 35
# Without one of these, drafts could be on sale, or prices and stock be wrong.
_DECISIVE = ("published", "visibility", "sale_price", "sale_starts", "sale_ends", "in_stock", "stock", "backorders")
_IN_ENGLISH = "Set the language of your WordPress profile to English, and export all columns again."


def _plain_names(headers: str) -> tuple[str, ...]:
    return tuple(map(plain_name, headers.split("|")))


_FIELDS = {field: _plain_names(headers) for field, headers in _HEADERS.items()}
_ATTRIBUTE_PARTS = tuple(map(_plain_names, _ATTRIBUTE_HEADERS))


class _Attribute(NamedTuple):
    """The plain names of one attribute's columns."""

    name: str
    values: str
    visible: str
    # The columns with the attribute's number whose headers are not known.
    unknown: list[str]

    @property
    def is_in_doubt(self) -> bool:
        """Whether a column that is not known may hold its name or its values, or may hide it."""
        return bool(self.unknown) and not (self.name and self.values and self.visible)


def _recognises(columns: Collection[str]) -> bool:
    found = {field for field, names in _FIELDS.items() if any(name in columns for name in names)}
    if not {"price", "kind"} <= found:
        return False
    return bool(found & {"parent", "published", "visibility"} or _whole(_attribute_columns(columns)))


def refuse_other_language(table: ExportTable, rows: Sequence[Row]) -> None:
    """Refuse an export whose headers are not known, by its first rows. As a plain table it would sell its drafts."""
    if table.columns[:1] != ["id"] or "type" in table.columns:
        return
    kinds = [row.cells[1] for row in rows if row.line > table.header.line and any(row.cells[1:2])]
    if kinds and all(map(_KIND.fullmatch, kinds)):
        raise DataError(
            f"{table.file.path} looks like WooCommerce's export, with headers that are not known. {_IN_ENGLISH} "
            "If it is a table of your own, add --format table."
        )


def _check_translation(table: ExportTable) -> None:
    """Stop where a header must have a wording that is not known. A user may have chosen a few columns, though."""
    lacking = [field for field in _DECISIVE if field not in table.fields]
    if not lacking or table.fields["price"] == "regular price":
        return
    flags = " ".join(f"--column {field}=NAME" for field in lacking)
    if len(table.columns) > _MANY_COLUMNS:
        raise DataError(f"{table.file.path} has headers in a wording that is not known. {_IN_ENGLISH} Or add {flags}.")
    table.notices.append(f"Some of WooCommerce's columns were not found. If the file has them, add {flags}.")


def _attribute_columns(columns: Collection[str]) -> list[_Attribute]:
    numbered: dict[str, dict[str, str]] = {}
    for column in columns:
        if number := _NUMBER.search(column):
            numbered.setdefault(number[0], {})[_NUMBER.sub("0", column)] = column
    attributes = []
    for _, found in sorted(numbered.items()):
        name, values, visible = (first([found[each] for each in part if each in found]) for part in _ATTRIBUTE_PARTS)
        unknown = [column for column in found.values() if column not in (name, values, visible)]
        attributes.append(_Attribute(name, values, visible, unknown))
    return attributes


def _whole(attributes: list[_Attribute]) -> list[_Attribute]:
    return [attribute for attribute in attributes if attribute.name and attribute.values]


def _unknown_headers(table: ExportTable, attributes: list[_Attribute]) -> str:
    """A sentence on the headers that put attributes in doubt, and the remedy."""
    headers = [repr(table.heading(column)) for each in attributes if each.is_in_doubt for column in each.unknown]
    return f"These headers are not known: {', '.join(headers)}. {_IN_ENGLISH}" if headers else _IN_ENGLISH


def _read(table: ExportTable) -> Iterator[ExportItem]:
    numbered = _attribute_columns(table.columns)
    attributes = _whole(numbered)
    if doubtful := [each for each in numbered if each.is_in_doubt and (each.name or each.values or each.visible)]:
        table.notices.append(f"Some attributes may be hidden, and are not shown. {_unknown_headers(table, doubtful)}")
    sales = Sales(table)
    _check_translation(table)
    # By each way to name a variable product: its id, and the stock that its variations may share.
    parents = {}
    # Each way in which a variation names its product, with the name of each attribute that it has.
    varied: set[tuple[str, str]] = set()
    for record in table.look_ahead():
        if "variation" in _kinds(record):
            varied.update((record.id("parent"), name) for name, _, _ in _attributes(record, attributes))
        if "variable" in _kinds(record):
            id_and_stock = (_id(record), _stock(record, ""))
            parents[f"id:{record.id('number')}"] = id_and_stock
            parents[_id(record)] = id_and_stock
    options = {(parents[parent][0], name) for parent, name in varied if parent in parents}
    for record in table:
        kinds = _kinds(record)
        if "variation" in kinds:
            if "parent" not in table.fields or not attributes:
                remedy = _unknown_headers(table, doubtful or numbered)
                record.refuse("kind", f"needs the columns of its parent and its attributes. {remedy}")
            parent, shared_stock = parents.get(record.id("parent"), ("", ""))
            item = _sold(record, parent, shared_stock, sales)
            item.describes_product = False
            item.options = [(name, first(values)) for name, values, _ in _attributes(record, attributes)]
        else:
            item = _sold(record, _id(record), "", sales)
            _describe(item, record, attributes, options)
        item.skip = _reason(record, kinds)
        yield item


def _kinds(record: Record) -> list[str]:
    return split(record["kind"].lower())


def _id(record: Record) -> str:
    return record.id("id") or record.id("number")


def _reason(record: Record, kinds: list[str]) -> str:
    if "grouped" in kinds:
        return GROUPED
    if "external" in kinds:
        return EXTERNAL
    # 0 is private, -1 a draft and 2 pending review.
    if whole(record["published"]) in ("-1", "2") or not record.flag("published", default=True):
        return DRAFT
    return HIDDEN if record["visibility"].lower() == "hidden" and "variation" not in kinds else ""


def _sold(record: Record, product: str, shared_stock: str | float, sales: Sales) -> ExportItem:
    return ExportItem(
        record.line,
        product,
        price=record.number("price"),
        sale_price=sales.price(record),
        stock=_stock(record, shared_stock),
    )


def _stock(record: Record, shared: str | float) -> str | float:
    if record["in_stock"].lower() == "backorder":
        return ""
    if not record.flag("in_stock", default=True):
        return SOLD_OUT
    if record["backorders"].lower() == "notify" or record.flag("backorders", default=False):
        return ""
    return shared if record["stock"].lower() == "parent" else record.number("stock")


def _describe(item: ExportItem, record: Record, attributes: list[_Attribute], options: set[tuple[str, str]]) -> None:
    """Fill in a product's item. `options` has each product's id with each attribute that its variations have."""
    is_variable = "variable" in _kinds(record)
    item.title = unescape(record["title"])
    item.image = first(split(record["image"]))
    # The exporter writes a line break as a backslash and an n.
    item.description = description_of(record).replace("\\n", " ")
    item.categories = [path_of(path) for path in _listed(record["category"])]
    item.facts = [*named(BRAND, _listed(record["brand"])), *named(TAGS, _listed(record["tags"]))]
    for name, values, is_visible in _attributes(record, attributes):
        if is_visible:
            item.facts += named(name, values)
        if is_variable and (is_visible or (item.product, name) in options):
            item.choices[name] = values
    item.is_variant = not is_variable


def _attributes(record: Record, attributes: list[_Attribute]) -> list[tuple[str, list[str], bool]]:
    """The name and the values of each attribute that the row has, and whether shoppers see it."""
    cells = record.cells
    found = []
    for attribute in attributes:
        if name := cells.get(attribute.name):
            values = _listed(cells.get(attribute.values, ""))
            is_visible = not attribute.is_in_doubt and bool(truth(cells.get(attribute.visible or "?", "1")))
            found.append((unescape(name), values, is_visible))
    return found


def _listed(text: str) -> list[str]:
    """The values in a cell. A comma that belongs to a value has a backslash before it."""
    return [unescape(value.replace("\\,", ",")) for value in split(text.removeprefix("'"), r"(?<!\\),")]


SOURCE = Source("WooCommerce's product CSV", _FIELDS, _recognises, _read)
