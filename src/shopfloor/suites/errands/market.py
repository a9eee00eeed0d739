"""The generated market: types of product, the facets in which they differ, and their listings."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise
from math import sqrt
from typing import NamedTuple

# Each unit's size in the first unit of its table.
LENGTH = {"cm": 1.0, "in": 2.54, "mm": 0.1, "m": 100.0}
VOLUME = {"ml": 1.0, "fl oz": 29.5735, "L": 1000.0}
MASS = {"g": 1.0, "oz": 28.3495, "kg": 1000.0, "lb": 453.592}
TIME = {"hours": 1.0, "minutes": 1 / 60}
# A unit is used only for amounts that people would write in it.
_USUAL_NUMBERS = (0.2, 990)
# A customer has a narrower range than a listing, and writes some units out.
_SPOKEN_NUMBERS = (1.5, 99)
SPOKEN_UNITS = {"in": "inches", "m": "metres", "L": "litres"}
_ROUND_STEPS = (1000, 500, 100, 50, 10, 5, 1, 0.5)
# A customer's limit differs by at least this factor from the amounts on either side.
_CLEAR_RATIO = 1.07

_SYNONYMS = {
    "blue": ("navy", "cobalt blue"),
    "green": ("emerald", "forest green"),
    "red": ("crimson", "scarlet"),
    "grey": ("slate grey", "ash grey"),
    "linen": ("woven flax",),
    "wool": ("merino", "lambswool"),
    "leather": ("full-grain cowhide",),
    "steel": ("18/8 stainless",),
    "ceramic": ("stoneware", "porcelain"),
    "glass": ("borosilicate",),
    "plastic": ("polypropylene",),
    "wood": ("solid oak", "solid beech"),
    "striped": ("pinstripes",),
    "dotted": ("polka dots",),
    "floral": ("flower print",),
    "plain": ("no pattern",),
    "glossy": ("high-shine finish",),
    "round": ("circular",),
}

LISTINGS_PER_TYPE = 40
PACK_PHRASES = {
    1: ("sold singly", "1 piece"),
    2: ("pack of 2", "set of two", "2 pieces"),
    4: ("pack of 4", "set of four", "4 pieces"),
}
_BRAND_STARTS = ("Ar", "Bel", "Cor", "Dun", "El", "Fen", "Gal", "Hol")
_BRAND_ENDS = ("vano", "mere", "dica", "trel", "wyn")
_FACTS_IN_TITLE = 2
_MENTION_RATE = 0.2


class Wish(NamedTuple):
    """What a customer may ask of a facet. The words complete "It should ...", such as `not be blue`."""

    allowed: frozenset[str]
    words: str


@dataclass(frozen=True, eq=False)
class Facet:
    """One property of a type of product. It has a few values, and a listing has exactly one of them."""

    topic: str
    # The ways in which a listing states each value.
    phrases: Mapping[str, tuple[str, ...]]
    wishes: tuple[Wish, ...]
    # Text that names a value which the listing does not have.
    mentions: tuple[str, ...] = ()
    # What the product has to fit, such as a phone.
    device: str = ""

    @property
    def values(self) -> list[str]:
        """The values that a listing can have."""
        return list(self.phrases)

    def wish_for(self, value: str) -> Wish | None:
        """The wish that only this value meets."""
        return next((wish for wish in self.wishes if wish.allowed == {value}), None)


def choice(topic: str, values: str, wish: str, forms: Sequence[str], *mentions: str) -> Facet:
    """A facet with named values, which are comma-separated. A customer wants one, either of two, or all but one."""
    names = values.split(", ")
    phrases = {name: (*(form.format(name) for form in forms), *_SYNONYMS.get(name, ())) for name in names}
    wishes = [Wish(frozenset({name}), wish.format(name)) for name in names]
    wishes += [Wish(frozenset(pair), wish.format(" or ".join(pair))) for pair in combinations(names, 2)]
    wishes += [Wish(frozenset(names) - {name}, f"not {wish.format(name)}") for name in names]
    return Facet(topic, phrases, tuple(wishes), mentions)


def flag(topic: str, wish: str, yes: Sequence[str], no: Sequence[str]) -> Facet:
    """A facet that a listing has or lacks. `yes` and `no` are the ways in which a listing says so."""
    return Facet(topic, {"yes": (wish, *yes), "no": tuple(no)}, (Wish(frozenset({"yes"}), f"be {wish}"),))


def fit(device: str, models: str) -> Facet:
    """The facet of an accessory that fits one model of a device. The models are comma-separated."""
    names = models.split(", ")
    phrases = {name: (f"fits the {name} only", f"only for the {name}") for name in names}
    wishes = tuple(Wish(frozenset({name}), f"fit the {name}") for name in names)
    return Facet("fit", phrases, wishes, ("not for the {}", "we also make one for the {}"), device)


def allergens(**sources: str) -> Facet:
    """The facet of what a product contains. Each keyword is an allergen, with an ingredient that holds it."""
    phrases: dict[str, tuple[str, ...]] = {"none": ("allergen-free", "no allergens")}
    for name, ingredient in sources.items():
        phrases[name] = (f"contains {name} (no other allergen)", f"made with {ingredient} (no other allergen)")
    wishes = tuple(Wish(frozenset(phrases) - {name}, f"be free of {name}") for name in sources)
    return Facet("allergens", phrases, wishes)


def measure(topic: str, units: Mapping[str, float], listed: str, wished: str, amounts: Sequence[int]) -> Facet:
    """A facet with a few amounts. A customer's limit lies well between two, so that rounding never matters."""
    phrases = {str(amount): tuple(map(listed.format, _written(amount, units))) for amount in amounts}
    names = list(phrases)
    limits = [list(_limits_between(low, high, units)) for low, high in pairwise(amounts)]
    wishes = []
    for above, spoken in enumerate(limits, 1):
        wishes += [Wish(frozenset(names[above:]), wished.format(f"at least {limit}")) for limit in spoken]
        wishes += [Wish(frozenset(names[:above]), wished.format(f"at most {limit}")) for limit in spoken]
    wishes.append(Wish(frozenset(names[1:-1]), wished.format(f"between {limits[0][0]} and {limits[-1][0]}")))
    return Facet(topic, phrases, tuple(wishes))


def _written(amount: float, units: Mapping[str, float]) -> Iterator[str]:
    """An amount as a listing writes it: in each unit that suits it, and to three significant digits."""
    least, most = _USUAL_NUMBERS
    for position, (unit, size) in enumerate(units.items()):
        if position == 0 or least <= amount / size <= most:
            rounded = float(f"{amount / size:.3g}")
            yield f"{rounded:g} {unit}"


def _limits_between(low: int, high: int, units: Mapping[str, float]) -> Iterator[str]:
    """A limit as a customer writes it: in each unit that suits it, the roundest number well between two amounts."""
    least, most = _SPOKEN_NUMBERS
    for position, (unit, size) in enumerate(units.items()):
        middle = sqrt(low * high) / size
        rounded = (round(middle / step) * step for step in _ROUND_STEPS)
        number = next((each for each in rounded if low * _CLEAR_RATIO <= each * size <= high / _CLEAR_RATIO), None)
        if number and (position == 0 or least <= number <= most):
            yield f"{number:g} {SPOKEN_UNITS.get(unit, unit)}"


@dataclass(frozen=True, eq=False)
class ProductType:
    """A kind of product, such as a mug, with the facets in which its listings differ."""

    noun: str
    # The usual price of one piece, in cents.
    price: int
    facets: tuple[Facet, ...]
    in_packs: bool = False

    @property
    def plural(self) -> str:
        """The noun for several pieces."""
        return self.noun + ("es" if self.noun.endswith(("sh", "ch", "x", "ss")) else "s")

    @property
    def topics(self) -> list[str]:
        """The topic of each facet."""
        return [facet.topic for facet in self.facets]

    def facet(self, topic: str) -> Facet:
        """The facet with this topic."""
        return self.facets[self.topics.index(topic)]


def _colour(values: str) -> Facet:
    return choice("colour", values, "be {}", ("{}",), "goes well with {} decor", "also sold in {}")


def _material(values: str) -> Facet:
    return choice("material", values, "be made of {}", ("{}", "made of {}"), "{} look", "feels like {}")


def _length(word: str, *amounts: int) -> Facet:
    return measure("size", LENGTH, f"{{}} {word}", f"be {{}} {word}", amounts)


def _holds(*amounts: int) -> Facet:
    return measure("size", VOLUME, "holds {}", "hold {}", amounts)


def _weighs(*amounts: int) -> Facet:
    return measure("weight", MASS, "weighs {}", "weigh {}", amounts)


def _lasts(*amounts: int) -> Facet:
    return measure("runtime", TIME, "runs for {}", "run for {}", amounts)


COLOUR = _colour("blue, green, red, grey")
FABRIC = _material("linen, cotton, wool, polyester")
TABLEWARE = _material("ceramic, glass, steel, plastic")
HARD = _material("wood, steel, plastic, aluminium")
HIDE = _material("leather, nylon, cork, felt")
SHELL = _material("leather, silicone, plastic, aluminium")
PATTERN = choice("pattern", "plain, striped, dotted, floral", "be {}", ("{}",), "the {} version is sold separately")
FINISH = choice(
    "finish",
    "matte, glossy, textured, speckled",
    "have a {} finish",
    ("{} finish",),
    "the {} version is sold separately",
)
SHAPE = choice("shape", "round, oval, hexagonal, triangular", "be {}", ("{}",), "the {} version is sold separately")
CLOSURE = choice("closure", "a zip, buttons, magnets, a buckle", "close with {}", ("closes with {}",))
POWER = choice("power", "USB, AA batteries, a mains plug, a solar panel", "be powered by {}", ("powered by {} only",))
SCENT = choice("scent", "lavender, cedar, rose, lemon", "smell of {}", ("{} scent",), "try our {} one too")
FLAVOUR = choice("flavour", "vanilla, ginger, mint, cherry", "be {} flavoured", ("{} flavour",), "try our {} one too")
WRAPPING = choice("packaging", "a tin, a jar, a carton, a bag", "come in {}", ("comes in {}",))
WASHABLE = flag("care", "machine washable", ["goes in the washing machine"], ["hand wash only", "not machine washable"])
DISHWASHER = flag("care", "dishwasher safe", ["goes in the dishwasher"], ["hand wash only", "not dishwasher safe"])
WATERPROOF = flag("waterproofing", "waterproof", ["fully watertight"], ["not waterproof", "must be kept dry"])
ORGANIC = flag("organic", "certified organic", ["organic"], ["not organic", "no organic certificate"])
IN_FOOD = allergens(soy="soybean flour", nuts="almonds", milk="butter")
IN_COSMETICS = allergens(soy="soybean oil", nuts="almond oil", milk="goat's milk")
PHONE = fit("phone", "Lumo 15, Lumo 15 Pro, Lumo 16, Lumo 16 Pro")
TABLET = fit("tablet", "Slatewing 10, Slatewing 10 Air, Slatewing 11, Slatewing 11 Air")
WATCH = fit("smartwatch", "Tickwell 3, Tickwell 3 Sport, Tickwell 4, Tickwell 4 Sport")
READER = fit("e-reader", "Pagelet 6, Pagelet 6 Plus, Pagelet 7, Pagelet 7 Plus")
CAMERA = fit("camera", "Optiq X2, Optiq X2 Mini, Optiq X3, Optiq X3 Mini")


def _type(noun: str, dollars: int, *facets: Facet, in_packs: bool = False) -> ProductType:
    return ProductType(noun, dollars * 100, facets, in_packs)


TRAIN_TYPES = (
    _type("napkin", 5, COLOUR, FABRIC, PATTERN, WASHABLE, _length("wide", 25, 32, 42, 55), in_packs=True),
    _type("hand towel", 7, COLOUR, FABRIC, PATTERN, WASHABLE, _length("long", 45, 60, 80, 105), in_packs=True),
    _type("placemat", 6, COLOUR, FABRIC, SHAPE, WASHABLE, _length("wide", 24, 31, 40, 52), in_packs=True),
    _type("curtain", 26, COLOUR, FABRIC, PATTERN, WASHABLE, _length("long", 120, 160, 210, 275)),
    _type("blanket", 34, COLOUR, FABRIC, PATTERN, WASHABLE, _weighs(600, 900, 1400, 2100)),
    _type("rug", 38, COLOUR, FABRIC, SHAPE, PATTERN, _length("wide", 70, 100, 140, 200)),
    _type("apron", 18, COLOUR, FABRIC, PATTERN, WASHABLE, _length("long", 50, 65, 85, 110)),
    _type("duvet cover", 36, COLOUR, FABRIC, PATTERN, WASHABLE, _length("wide", 110, 140, 180, 230)),
    _type("sun hat", 19, COLOUR, FABRIC, PATTERN, WASHABLE, _weighs(60, 90, 130, 190)),
    _type("mug", 7, COLOUR, TABLEWARE, FINISH, DISHWASHER, _holds(200, 280, 380, 520), in_packs=True),
    _type("plate", 7, COLOUR, TABLEWARE, SHAPE, DISHWASHER, _length("wide", 15, 20, 26, 34), in_packs=True),
    _type("tumbler", 5, COLOUR, TABLEWARE, PATTERN, DISHWASHER, _holds(180, 250, 350, 480), in_packs=True),
    _type("teapot", 27, COLOUR, TABLEWARE, FINISH, DISHWASHER, _holds(450, 650, 900, 1300)),
    _type("pitcher", 21, COLOUR, TABLEWARE, PATTERN, DISHWASHER, _holds(700, 1000, 1500, 2200)),
    _type("lunch box", 17, COLOUR, TABLEWARE, SHAPE, DISHWASHER, _holds(500, 750, 1100, 1600)),
    _type("vase", 23, COLOUR, TABLEWARE, FINISH, PATTERN, _length("tall", 14, 20, 28, 40)),
    _type("serving tray", 22, COLOUR, HARD, SHAPE, DISHWASHER, _length("wide", 25, 33, 44, 58)),
    _type("coaster", 4, COLOUR, HIDE, SHAPE, PATTERN, WATERPROOF, in_packs=True),
    _type("picture frame", 8, COLOUR, HARD, SHAPE, FINISH, _length("tall", 13, 18, 25, 35), in_packs=True),
    _type("coat hook", 5, COLOUR, HARD, FINISH, _weighs(40, 60, 90, 140), _length("long", 5, 7, 10, 14), in_packs=True),
    _type("mirror", 33, COLOUR, SHAPE, FINISH, _weighs(800, 1200, 1800, 2700), _length("wide", 30, 42, 58, 80)),
    _type("wall clock", 28, COLOUR, HARD, SHAPE, POWER, _length("wide", 18, 24, 32, 43)),
    _type("desk lamp", 31, COLOUR, HARD, POWER, FINISH, _length("tall", 25, 34, 46, 62)),
    _type("fan", 29, COLOUR, POWER, FINISH, _weighs(400, 650, 1000, 1600), _length("tall", 18, 26, 36, 50)),
    _type("speaker", 35, COLOUR, POWER, WATERPROOF, SHAPE, _weighs(250, 400, 620, 950)),
    _type("headlamp", 20, COLOUR, POWER, WATERPROOF, _lasts(4, 6, 9, 14), _weighs(50, 75, 110, 160)),
    _type("wallet", 24, COLOUR, HIDE, CLOSURE, WATERPROOF, _length("wide", 8, 11, 15, 20)),
    _type("tote bag", 25, COLOUR, HIDE, CLOSURE, PATTERN, _weighs(200, 320, 500, 780)),
    _type("laptop sleeve", 23, COLOUR, HIDE, CLOSURE, WATERPROOF, _length("wide", 22, 28, 36, 46)),
    _type("pencil pouch", 12, COLOUR, HIDE, CLOSURE, PATTERN, _length("long", 13, 17, 22, 29)),
    _type("dog collar", 16, COLOUR, HIDE, PATTERN, WATERPROOF, _length("long", 25, 34, 46, 62)),
    _type("yoga mat", 30, COLOUR, PATTERN, WASHABLE, _weighs(700, 1100, 1700, 2600), _length("wide", 45, 60, 80, 105)),
    _type("tablet cover", 24, TABLET, COLOUR, SHELL, FINISH, WATERPROOF),
    _type("watch strap", 17, WATCH, COLOUR, SHELL, PATTERN, WATERPROOF),
    _type("camera holster", 28, CAMERA, COLOUR, HIDE, CLOSURE, WATERPROOF),
    _type("soap bar", 5, SCENT, IN_COSMETICS, ORGANIC, SHAPE, _weighs(60, 90, 130, 190), in_packs=True),
    _type("shampoo", 14, SCENT, IN_COSMETICS, ORGANIC, COLOUR, _holds(150, 250, 400, 650)),
    _type("body lotion", 16, SCENT, IN_COSMETICS, ORGANIC, WRAPPING, _holds(100, 160, 250, 400)),
    _type("bath bomb", 4, SCENT, IN_COSMETICS, COLOUR, SHAPE, _weighs(50, 80, 120, 180), in_packs=True),
    _type("reed diffuser", 22, SCENT, COLOUR, TABLEWARE, FINISH, _holds(60, 100, 160, 250)),
    _type("protein bar", 3, FLAVOUR, IN_FOOD, ORGANIC, WRAPPING, _weighs(35, 50, 70, 100), in_packs=True),
    _type("granola mix", 11, FLAVOUR, IN_FOOD, ORGANIC, WRAPPING, _weighs(250, 380, 560, 850)),
    _type("tea blend", 13, FLAVOUR, IN_FOOD, ORGANIC, WRAPPING, _weighs(50, 80, 125, 200)),
    _type("fudge selection", 15, FLAVOUR, IN_FOOD, SHAPE, WRAPPING, _weighs(150, 230, 350, 520)),
)
TEST_TYPES = (
    _type("pillow cover", 8, COLOUR, FABRIC, PATTERN, WASHABLE, _length("wide", 30, 40, 52, 68), in_packs=True),
    _type("tablecloth", 27, COLOUR, FABRIC, PATTERN, WASHABLE, _length("long", 130, 170, 225, 300)),
    _type("shawl", 25, COLOUR, FABRIC, PATTERN, WASHABLE, _weighs(110, 170, 260, 400)),
    _type("pet bed", 35, COLOUR, FABRIC, SHAPE, WASHABLE, _length("wide", 40, 55, 75, 100)),
    _type("bowl", 7, COLOUR, TABLEWARE, FINISH, DISHWASHER, _holds(300, 450, 650, 950), in_packs=True),
    _type("water bottle", 19, COLOUR, TABLEWARE, FINISH, DISHWASHER, _holds(350, 500, 750, 1100)),
    _type("storage canister", 8, COLOUR, TABLEWARE, SHAPE, DISHWASHER, _holds(400, 600, 900, 1400), in_packs=True),
    _type("plant pot", 7, COLOUR, TABLEWARE, PATTERN, SHAPE, _length("tall", 9, 13, 18, 25), in_packs=True),
    _type("stool", 37, COLOUR, HARD, SHAPE, _weighs(1200, 1800, 2700, 4000), _length("tall", 30, 42, 58, 78)),
    _type("lantern", 26, COLOUR, POWER, WATERPROOF, HARD, _length("tall", 12, 17, 24, 34)),
    _type("radio", 32, COLOUR, POWER, WATERPROOF, FINISH, _weighs(220, 350, 550, 860)),
    _type("backpack", 38, COLOUR, HIDE, CLOSURE, WATERPROOF, _weighs(380, 560, 820, 1200)),
    _type("umbrella", 21, COLOUR, PATTERN, SHAPE, _weighs(190, 280, 410, 600), _length("wide", 65, 85, 110, 142)),
    _type("notebook", 6, COLOUR, HIDE, CLOSURE, PATTERN, _length("tall", 10, 14, 21, 30), in_packs=True),
    _type("phone case", 18, PHONE, COLOUR, SHELL, FINISH, WATERPROOF),
    _type("e-reader folio", 22, READER, COLOUR, HIDE, CLOSURE, PATTERN),
    _type("candle", 17, SCENT, IN_COSMETICS, COLOUR, SHAPE, _length("tall", 7, 10, 14, 20)),
    _type("hand cream", 13, SCENT, IN_COSMETICS, ORGANIC, WRAPPING, _holds(30, 50, 80, 125)),
    _type("cookie assortment", 16, FLAVOUR, IN_FOOD, ORGANIC, WRAPPING, _weighs(200, 300, 450, 680)),
    _type("cocoa powder", 12, FLAVOUR, IN_FOOD, ORGANIC, WRAPPING, _weighs(125, 200, 320, 500)),
)
PRODUCT_TYPES = TRAIN_TYPES + TEST_TYPES
BY_NOUN = {noun: product for product in PRODUCT_TYPES for noun in (product.noun, product.plural)}
FACET_TOPICS = tuple(sorted({topic for product in PRODUCT_TYPES for topic in product.topics}))
# What a customer can be asked about. It is the same in every task.
TOPICS = tuple(sorted({*FACET_TOPICS, "address", "budget", "date", "product", "quantity", "seller"}))


class MarketListing(NamedTuple):
    """One product of the market. The judge reads its facts, and an agent its text, where each fact shows once."""

    product: ProductType
    # A value for each facet, by topic.
    facts: Mapping[str, str]
    pieces: int = 1
    title: str = ""
    specifications: tuple[tuple[str, str], ...] = ()
    bullets: tuple[str, ...] = ()


@cache
def listings_of(product: ProductType) -> tuple[MarketListing, ...]:
    """All the listings of a type of product. They are the same under every seed."""
    generator = random.Random(f"market/{product.noun}")
    brands = [start + end for start in _BRAND_STARTS for end in _BRAND_ENDS]
    generator.shuffle(brands)
    # Each value is as common as the others, so that no listing is more typical than the rest.
    columns = {}
    for facet in product.facets:
        values = facet.values * (LISTINGS_PER_TYPE // len(facet.values))
        columns[facet.topic] = generator.sample(values, len(values))
    rows = ({topic: column[row] for topic, column in columns.items()} for row in range(LISTINGS_PER_TYPE))
    return tuple(_write(generator, product, brand, facts) for brand, facts in zip(brands, rows, strict=True))


def _write(generator: random.Random, product: ProductType, brand: str, facts: dict[str, str]) -> MarketListing:
    stated = [(facet.topic, generator.choice(facet.phrases[facts[facet.topic]])) for facet in product.facets]
    pieces = generator.choice(list(PACK_PHRASES)) if product.in_packs else 1
    if product.in_packs:
        stated.append(("contents", generator.choice(PACK_PHRASES[pieces])))
    generator.shuffle(stated)
    bullets_start = generator.randint(_FACTS_IN_TITLE + 1, len(stated) - 1)
    title = [f"{brand} {product.noun}", *(phrase for _, phrase in stated[:_FACTS_IN_TITLE])]
    bullets = [phrase for _, phrase in stated[bullets_start:]]
    for facet in product.facets:
        if facet.mentions and generator.random() < _MENTION_RATE:
            other = generator.choice([value for value in facet.values if value != facts[facet.topic]])
            mention = generator.choice(facet.mentions).format(other)
            if mention.endswith(" look"):
                title.append(mention)
            else:
                bullets.append(mention)
    generator.shuffle(bullets)
    specifications = tuple(stated[_FACTS_IN_TITLE:bullets_start])
    return MarketListing(product, facts, pieces, ", ".join(title), specifications, tuple(bullets))
