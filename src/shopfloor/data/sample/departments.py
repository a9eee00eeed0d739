"""What the sample sells: its option groups, kinds of product and departments. Every brand is invented."""

from __future__ import annotations

from typing import NamedTuple


class OptionGroup(NamedTuple):
    """An option group. A product offers all the `staples`, so that look-alike values meet, and a few `extras`."""

    name: str
    staples: tuple[str, ...]
    extras: tuple[str, ...]


# Some values hold characters that are awkward in a URL or in markup, on purpose.
GLAZE = OptionGroup("Color", ("Blue", "Red"), ("White", "Green", "Yellow", "Black/White"))
COLOUR = OptionGroup("Color", (), ("Black", "White", "Red", "Blue", "Green", "Grey", "Pink", "Light Blue", "Black/Red"))
FINISH = OptionGroup("Color", ("Black",), ("White", "Silver", "Blue", "Red", "Gold"))
SHADE = OptionGroup("Shade", (), ("#10 Coral", "#12 Plum", "#21 Peach", "#34 Red", "#40 Pink", "Who, Me?"))
SCENT = OptionGroup("Scent", (), ("Cedar", "Fig Leaf", "Bergamot", "Vanilla", "Sea Air", "Cucumber/Basil"))
CLOTHING_SIZE = OptionGroup("Size", ("Large", "X-Large"), ("Small", "Medium", "XX-Large"))
SHOE_SIZE = OptionGroup("Size", (), ("7", "8", "8.5", "9", "10", "10.5", "11 Wide"))
FIT = OptionGroup("Fit", (), ("Men's", "Women's", "Youth"))
PACK = OptionGroup("Size", ("Pack of 1", "Pack of 12"), ("Pack of 2", "Pack of 6"))
BOTTLE = OptionGroup("Size", (), ("1 Fl Oz", "3.4 Fl Oz", "8 Fl Oz", "12 Fl Oz", "16 Fl Oz"))
CAPACITY = OptionGroup("Size", (), ("8 Ounce", "11 Ounce", "15 Ounce", "20 Ounce"))
WEIGHT = OptionGroup("Size", (), ("1/2 Pound", "1 Pound", "2 Pound", "5 Pound"))
LENGTH = OptionGroup("Length", (), ("3 Feet", "6 Feet", "10 Feet", "15 Feet"))
STORAGE = OptionGroup("Capacity", (), ("256 GB", "512 GB", "1 TB", "2 TB", "4 TB"))
SWITCH = OptionGroup("Style", (), ("Clicky", "Linear", "Tactile", "60% Layout"))
SQUARE = OptionGroup("Size", (), ('16" x 16"', '18" x 18"', '12" x 20"', '24" x 24"'))
DIAMETER = OptionGroup("Size", (), ('4" Round', '6" Round', '10" Round', '14" Round'))
FLOOR = OptionGroup("Size", (), ("2' x 3'", "4' x 6'", "5' x 8'", "8' x 10'"))
COCOA = OptionGroup("Flavor", (), ("55% Cocoa", "70% Cocoa", "85% Cocoa", "Hazelnut", "Sea Salt & Toffee"))
SNACK = OptionGroup("Flavor", (), ("Honey Oat", "Cranberry", "Maple Pecan", "Apple/Cinnamon", "Baker's Choice"))
BREW = OptionGroup("Flavor", (), ("Chamomile", "Ginger", "Hibiscus", "Jasmine", "Licorice"))
ROAST = OptionGroup("Roast", (), ("Light", "Medium", "Dark", "Decaf"))
HEAT = OptionGroup("Heat", (), ("Mild", "Smoky", "Extra Hot", "Are You Sure?"))


class ProductKind(NamedTuple):
    """A kind of product. Each word of its `name` is a noun, and no attribute occurs within another."""

    name: str
    plural: str
    # What a shopper might call it instead, in words that the listing need not use.
    nickname: str
    aisle: str
    dollars: tuple[int, int]
    groups: tuple[OptionGroup, ...]
    attributes: tuple[str, ...]


class Department(NamedTuple):
    """A top category of the sample, with the brands and the kinds of product that it sells."""

    category: str
    name: str
    brands: tuple[str, ...]
    # Nouns that end a title, as in "for Travel and Gym".
    uses: tuple[str, ...]
    kinds: tuple[ProductKind, ...]


# fmt: off
BEAUTY = Department(
    "beauty", "Beauty & Grooming",
    ("Aurlisse", "Brumelia", "Calowyn", "Dewmarrow", "Elsavine", "Fennoria", "Lumivesh", "Orrabel"),
    ("Travel", "Salon", "Spa", "Gym", "Mornings", "Weddings"),
    (
        ProductKind("Hair Shampoo", "hair shampoos", "hair wash", "Hair", (6, 28), (SCENT, BOTTLE),
             ("sulfate free", "paraben free", "plant based", "cruelty free", "ph balanced", "volumizing")),
        ProductKind("Hair Brush", "hair brushes", "detangler", "Hair", (5, 30), (COLOUR, PACK),
             ("anti static", "easy to clean", "heat resistant", "lightweight", "cushioned", "handmade")),
        ProductKind("Face Cream", "face creams", "moisturizer", "Skin", (9, 60), (BOTTLE, PACK),
             ("fragrance free", "fast absorbing", "oil free", "cruelty free", "hypoallergenic", "non greasy")),
        ProductKind("Soap Bar", "soap bars", "cleansing bar", "Skin", (3, 16), (SCENT, PACK),
             ("cold processed", "plant based", "handmade", "exfoliating", "palm free", "hypoallergenic")),
        ProductKind("Lipstick", "lipsticks", "lip tint", "Makeup", (5, 32), (SHADE, PACK),
             ("long lasting", "smudge proof", "cruelty free", "highly pigmented", "hydrating", "refillable")),
        ProductKind("Nail Polish", "nail polishes", "nail varnish", "Makeup", (4, 18), (SHADE, PACK),
             ("quick drying", "chip resistant", "high gloss", "non toxic", "long lasting", "water based")),
    ),
)

ELECTRONICS = Department(
    "electronics", "Electronics & Computing",
    ("Ampriko", "Bitwarren", "Coilvane", "Dynofex", "Ohmlark", "Pixquill", "Voltmere", "Zentrovo"),
    ("Office", "Studio", "Commuters", "Students", "Gamers", "Dorm"),
    (
        ProductKind("Headphone Set", "headphones", "headset", "Audio", (20, 180), (FINISH,),
             ("noise cancelling", "wireless", "foldable", "fast charging", "sweat resistant", "lightweight")),
        ProductKind("Bookshelf Speaker", "bookshelf speakers", "loudspeaker", "Audio", (30, 240), (FINISH,),
             ("wireless", "wall mountable", "voice controlled", "compact", "rechargeable", "splash proof")),
        ProductKind("USB Cable", "usb cables", "charger cord", "Power", (5, 22), (FINISH, LENGTH),
             ("fast charging", "braided", "tangle free", "high speed", "heavy duty", "right angled")),
        ProductKind("Power Bank", "power banks", "spare battery", "Power", (15, 80), (FINISH, PACK),
             ("fast charging", "pocket sized", "solar assisted", "shock proof", "magnetic", "dual port")),
        ProductKind("Computer Keyboard", "computer keyboards", "keyboard", "Computers", (18, 140),
             (FINISH, SWITCH),
             ("backlit", "wireless", "mechanical", "spill resistant", "ergonomic", "programmable")),
        ProductKind("Storage Drive", "storage drives", "backup disk", "Computers", (35, 220),
             (FINISH, STORAGE),
             ("high speed", "shock proof", "encrypted", "pocket sized", "plug and play", "fanless")),
    ),
)

FASHION = Department(
    "fashion", "Clothing & Footwear",
    ("Ashwindle", "Corduvel", "Hemlowe", "Kestrova", "Marlwick", "Norrowen", "Tweedmoor", "Yarrowick"),
    ("Work", "Weekends", "Hikes", "Errands", "Holidays", "Campus"),
    (
        ProductKind("Polo Shirt", "polo shirts", "collared top", "Tops", (12, 45),
             (COLOUR, CLOTHING_SIZE, FIT),
             ("machine washable", "slim cut", "moisture wicking", "short sleeved", "wrinkle free", "tagless")),
        ProductKind("Wool Sweater", "wool sweaters", "jumper", "Tops", (28, 110), (COLOUR, CLOTHING_SIZE),
             ("machine washable", "cable knit", "itch free", "loose fitting", "crew necked", "heavyweight")),
        ProductKind("Rain Jacket", "rain jackets", "raincoat", "Outerwear", (30, 150),
             (COLOUR, CLOTHING_SIZE, FIT),
             ("waterproof", "packable", "hooded", "breathable", "fleece lined", "reflective")),
        ProductKind("Winter Scarf", "winter scarves", "neck warmer", "Outerwear", (9, 40), (COLOUR, PACK),
             ("extra long", "itch free", "hand woven", "reversible", "machine washable", "fringed")),
        ProductKind("Trail Sneaker", "trail sneakers", "running shoe", "Shoes", (35, 130),
             (COLOUR, SHOE_SIZE),
             ("non slip", "breathable", "lightweight", "cushioned", "waterproof", "rubber soled")),
        ProductKind("House Slipper", "house slippers", "bedroom shoe", "Shoes", (10, 42), (COLOUR, SHOE_SIZE),
             ("non slip", "fleece lined", "open toed", "machine washable", "cushioned", "rubber soled")),
    ),
)

GARDEN = Department(
    "garden", "House & Garden",
    ("Brackenholt", "Claymarsh", "Emberlyne", "Hearthwen", "Kilnbury", "Mossgable", "Oakenvell", "Thistlemere"),
    ("Home", "Apartment", "Cottage", "Porch", "Guests", "Housewarmings"),
    (
        ProductKind("Coffee Mug", "coffee mugs", "cup", "Kitchen", (7, 26), (GLAZE, CAPACITY),
             ("dishwasher safe", "lead free", "microwavable", "hand glazed", "stackable", "double walled")),
        ProductKind("Salad Bowl", "salad bowls", "serving dish", "Kitchen", (10, 48), (COLOUR, DIAMETER),
             ("dishwasher safe", "lead free", "shatter proof", "hand glazed", "stackable", "ovenproof")),
        ProductKind("Throw Pillow", "throw pillows", "sofa cushion", "Decor", (9, 38), (COLOUR, SQUARE),
             ("machine washable", "double sided", "fade resistant", "embroidered", "extra soft", "zippered")),
        ProductKind("Area Rug", "area rugs", "carpet", "Decor", (30, 260), (COLOUR, FLOOR),
             ("non slip", "hand woven", "low pile", "stain resistant", "pet friendly", "reversible")),
        ProductKind("Plant Pot", "plant pots", "planter", "Outdoors", (6, 44), (COLOUR, DIAMETER),
             ("self watering", "frost proof", "recycled", "lightweight", "fade resistant", "hand glazed")),
        ProductKind("Patio Lantern", "patio lanterns", "outdoor lamp", "Outdoors", (14, 70), (FINISH, PACK),
             ("solar charged", "weatherproof", "dimmable", "rust resistant", "easy to install", "motion sensing")),
    ),
)

GROCERY = Department(
    "grocery", "Food & Drink",
    ("Barleywick", "Crumbleton", "Figgleby", "Harvenna", "Larderly", "Nibbleworth", "Orchabel", "Pemmerly"),
    ("Picnics", "Parties", "Gifts", "Families", "Brunch", "Campers"),
    (
        ProductKind("Leaf Tea", "leaf teas", "herbal infusion", "Drinks", (5, 24), (BREW, PACK),
             ("caffeine free", "organic", "fairly traded", "hand picked", "unsweetened", "resealable")),
        ProductKind("Espresso Blend", "espresso blends", "coffee", "Drinks", (9, 36), (ROAST, WEIGHT),
             ("organic", "fairly traded", "shade grown", "low acid", "small batch", "finely ground")),
        ProductKind("Chocolate Bar", "chocolate bars", "candy", "Snacks", (3, 20), (COCOA, PACK),
             ("dairy free", "fairly traded", "gluten free", "stone milled", "low sugar", "individually wrapped")),
        ProductKind("Granola Mix", "granola mixes", "breakfast cereal", "Snacks", (4, 22), (SNACK, WEIGHT),
             ("gluten free", "high protein", "low sugar", "whole grain", "oven baked", "resealable")),
        ProductKind("Chili Sauce", "chili sauces", "spicy condiment", "Pantry", (4, 18), (HEAT, PACK),
             ("small batch", "low sodium", "vegan", "barrel aged", "gluten free", "preservative free")),
        ProductKind("Pasta Assortment", "pasta assortments", "noodle selection", "Pantry", (3, 19), (WEIGHT,),
             ("whole grain", "organic", "slow dried", "egg free", "high protein", "quick cooking")),
    ),
)
# fmt: on

DEPARTMENTS = (BEAUTY, ELECTRONICS, FASHION, GARDEN, GROCERY)
