"""What the sample sells. Every brand is invented."""

from __future__ import annotations

from typing import NamedTuple

from shopfloor.data.sample import options


class Kind(NamedTuple):
    """A kind of product. Each word of its `name` is a noun, and no attribute occurs within another."""

    name: str
    plural: str
    # What a shopper might call it instead, in words that the listing need not use.
    nickname: str
    aisle: str
    dollars: tuple[int, int]
    groups: tuple[options.Group, ...]
    attributes: tuple[str, ...]


class Department(NamedTuple):
    category: str
    name: str
    brands: tuple[str, ...]
    # Nouns that end a title, as in "for Travel and Gym".
    uses: tuple[str, ...]
    kinds: tuple[Kind, ...]


# fmt: off
BEAUTY = Department(
    "beauty", "Beauty & Grooming",
    ("Aurlisse", "Brumelia", "Calowyn", "Dewmarrow", "Elsavine", "Fennoria", "Lumivesh", "Orrabel"),
    ("Travel", "Salon", "Spa", "Gym", "Mornings", "Weddings"),
    (
        Kind("Hair Shampoo", "hair shampoos", "hair wash", "Hair", (6, 28), (options.SCENT, options.BOTTLE),
             ("sulfate free", "paraben free", "plant based", "cruelty free", "ph balanced", "volumizing")),
        Kind("Hair Brush", "hair brushes", "detangler", "Hair", (5, 30), (options.COLOUR, options.PACK),
             ("anti static", "easy to clean", "heat resistant", "lightweight", "cushioned", "handmade")),
        Kind("Face Cream", "face creams", "moisturizer", "Skin", (9, 60), (options.BOTTLE, options.PACK),
             ("fragrance free", "fast absorbing", "oil free", "cruelty free", "hypoallergenic", "non greasy")),
        Kind("Soap Bar", "soap bars", "cleansing bar", "Skin", (3, 16), (options.SCENT, options.PACK),
             ("cold processed", "plant based", "handmade", "exfoliating", "palm free", "hypoallergenic")),
        Kind("Lipstick", "lipsticks", "lip tint", "Makeup", (5, 32), (options.SHADE, options.PACK),
             ("long lasting", "smudge proof", "cruelty free", "highly pigmented", "hydrating", "refillable")),
        Kind("Nail Polish", "nail polishes", "nail varnish", "Makeup", (4, 18), (options.SHADE, options.PACK),
             ("quick drying", "chip resistant", "high gloss", "non toxic", "long lasting", "water based")),
    ),
)

ELECTRONICS = Department(
    "electronics", "Electronics & Computing",
    ("Ampriko", "Bitwarren", "Coilvane", "Dynofex", "Ohmlark", "Pixquill", "Voltmere", "Zentrovo"),
    ("Office", "Studio", "Commuters", "Students", "Gamers", "Dorm"),
    (
        Kind("Headphone Set", "headphones", "headset", "Audio", (20, 180), (options.FINISH,),
             ("noise cancelling", "wireless", "foldable", "fast charging", "sweat resistant", "lightweight")),
        Kind("Bookshelf Speaker", "bookshelf speakers", "loudspeaker", "Audio", (30, 240), (options.FINISH,),
             ("wireless", "wall mountable", "voice controlled", "compact", "rechargeable", "splash proof")),
        Kind("USB Cable", "usb cables", "charger cord", "Power", (5, 22), (options.FINISH, options.LENGTH),
             ("fast charging", "braided", "tangle free", "high speed", "heavy duty", "right angled")),
        Kind("Power Bank", "power banks", "spare battery", "Power", (15, 80), (options.FINISH, options.PACK),
             ("fast charging", "pocket sized", "solar assisted", "shock proof", "magnetic", "dual port")),
        Kind("Computer Keyboard", "computer keyboards", "keyboard", "Computers", (18, 140),
             (options.FINISH, options.SWITCH),
             ("backlit", "wireless", "mechanical", "spill resistant", "ergonomic", "programmable")),
        Kind("Storage Drive", "storage drives", "backup disk", "Computers", (35, 220),
             (options.FINISH, options.STORAGE),
             ("high speed", "shock proof", "encrypted", "pocket sized", "plug and play", "fanless")),
    ),
)

FASHION = Department(
    "fashion", "Clothing & Footwear",
    ("Ashwindle", "Corduvel", "Hemlowe", "Kestrova", "Marlwick", "Norrowen", "Tweedmoor", "Yarrowick"),
    ("Work", "Weekends", "Hikes", "Errands", "Holidays", "Campus"),
    (
        Kind("Polo Shirt", "polo shirts", "collared top", "Tops", (12, 45),
             (options.COLOUR, options.CLOTHING_SIZE, options.FIT),
             ("machine washable", "slim cut", "moisture wicking", "short sleeved", "wrinkle free", "tagless")),
        Kind("Wool Sweater", "wool sweaters", "jumper", "Tops", (28, 110), (options.COLOUR, options.CLOTHING_SIZE),
             ("machine washable", "cable knit", "itch free", "loose fitting", "crew necked", "heavyweight")),
        Kind("Rain Jacket", "rain jackets", "raincoat", "Outerwear", (30, 150),
             (options.COLOUR, options.CLOTHING_SIZE, options.FIT),
             ("waterproof", "packable", "hooded", "breathable", "fleece lined", "reflective")),
        Kind("Winter Scarf", "winter scarves", "neck warmer", "Outerwear", (9, 40), (options.COLOUR, options.PACK),
             ("extra long", "itch free", "hand woven", "reversible", "machine washable", "fringed")),
        Kind("Trail Sneaker", "trail sneakers", "running shoe", "Shoes", (35, 130),
             (options.COLOUR, options.SHOE_SIZE),
             ("non slip", "breathable", "lightweight", "cushioned", "waterproof", "rubber soled")),
        Kind("House Slipper", "house slippers", "bedroom shoe", "Shoes", (10, 42), (options.COLOUR, options.SHOE_SIZE),
             ("non slip", "fleece lined", "open toed", "machine washable", "cushioned", "rubber soled")),
    ),
)

GARDEN = Department(
    "garden", "House & Garden",
    ("Brackenholt", "Claymarsh", "Emberlyne", "Hearthwen", "Kilnbury", "Mossgable", "Oakenvell", "Thistlemere"),
    ("Home", "Apartment", "Cottage", "Porch", "Guests", "Housewarmings"),
    (
        Kind("Coffee Mug", "coffee mugs", "cup", "Kitchen", (7, 26), (options.GLAZE, options.CAPACITY),
             ("dishwasher safe", "lead free", "microwavable", "hand glazed", "stackable", "double walled")),
        Kind("Salad Bowl", "salad bowls", "serving dish", "Kitchen", (10, 48), (options.COLOUR, options.DIAMETER),
             ("dishwasher safe", "lead free", "shatter proof", "hand glazed", "stackable", "ovenproof")),
        Kind("Throw Pillow", "throw pillows", "sofa cushion", "Decor", (9, 38), (options.COLOUR, options.SQUARE),
             ("machine washable", "double sided", "fade resistant", "embroidered", "extra soft", "zippered")),
        Kind("Area Rug", "area rugs", "carpet", "Decor", (30, 260), (options.COLOUR, options.FLOOR),
             ("non slip", "hand woven", "low pile", "stain resistant", "pet friendly", "reversible")),
        Kind("Plant Pot", "plant pots", "planter", "Outdoors", (6, 44), (options.COLOUR, options.DIAMETER),
             ("self watering", "frost proof", "recycled", "lightweight", "fade resistant", "hand glazed")),
        Kind("Patio Lantern", "patio lanterns", "outdoor lamp", "Outdoors", (14, 70), (options.FINISH, options.PACK),
             ("solar charged", "weatherproof", "dimmable", "rust resistant", "easy to install", "motion sensing")),
    ),
)

GROCERY = Department(
    "grocery", "Food & Drink",
    ("Barleywick", "Crumbleton", "Figgleby", "Harvenna", "Larderly", "Nibbleworth", "Orchabel", "Pemmerly"),
    ("Picnics", "Parties", "Gifts", "Families", "Brunch", "Campers"),
    (
        Kind("Leaf Tea", "leaf teas", "herbal infusion", "Drinks", (5, 24), (options.BREW, options.PACK),
             ("caffeine free", "organic", "fairly traded", "hand picked", "unsweetened", "resealable")),
        Kind("Espresso Blend", "espresso blends", "coffee", "Drinks", (9, 36), (options.ROAST, options.WEIGHT),
             ("organic", "fairly traded", "shade grown", "low acid", "small batch", "finely ground")),
        Kind("Chocolate Bar", "chocolate bars", "candy", "Snacks", (3, 20), (options.COCOA, options.PACK),
             ("dairy free", "fairly traded", "gluten free", "stone milled", "low sugar", "individually wrapped")),
        Kind("Granola Mix", "granola mixes", "breakfast cereal", "Snacks", (4, 22), (options.SNACK, options.WEIGHT),
             ("gluten free", "high protein", "low sugar", "whole grain", "oven baked", "resealable")),
        Kind("Chili Sauce", "chili sauces", "spicy condiment", "Pantry", (4, 18), (options.HEAT, options.PACK),
             ("small batch", "low sodium", "vegan", "barrel aged", "gluten free", "preservative free")),
        Kind("Pasta Assortment", "pasta assortments", "noodle selection", "Pantry", (3, 19), (options.WEIGHT,),
             ("whole grain", "organic", "slow dried", "egg free", "high protein", "quick cooking")),
    ),
)
# fmt: on

DEPARTMENTS = (BEAUTY, ELECTRONICS, FASHION, GARDEN, GROCERY)
