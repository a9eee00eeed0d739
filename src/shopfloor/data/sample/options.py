"""The option groups of the sample. Some values hold characters that are awkward in a URL or in markup, on purpose."""

from __future__ import annotations

from typing import NamedTuple


class Group(NamedTuple):
    """A product offers all the `staples`, so that look-alike values meet, and a few of the `extras`."""

    name: str
    staples: tuple[str, ...]
    extras: tuple[str, ...]


GLAZE = Group("Color", ("Blue", "Red"), ("White", "Green", "Yellow", "Black/White"))
COLOUR = Group("Color", (), ("Black", "White", "Red", "Blue", "Green", "Grey", "Pink", "Light Blue", "Black/Red"))
FINISH = Group("Color", ("Black",), ("White", "Silver", "Blue", "Red", "Gold"))
SHADE = Group("Shade", (), ("#10 Coral", "#12 Plum", "#21 Peach", "#34 Red", "#40 Pink", "Who, Me?"))
SCENT = Group("Scent", (), ("Cedar", "Fig Leaf", "Bergamot", "Vanilla", "Sea Air", "Cucumber/Basil"))
CLOTHING_SIZE = Group("Size", ("Large", "X-Large"), ("Small", "Medium", "XX-Large"))
SHOE_SIZE = Group("Size", (), ("7", "8", "8.5", "9", "10", "10.5", "11 Wide"))
FIT = Group("Fit", (), ("Men's", "Women's", "Youth"))
PACK = Group("Size", ("Pack of 1", "Pack of 12"), ("Pack of 2", "Pack of 6"))
BOTTLE = Group("Size", (), ("1 Fl Oz", "3.4 Fl Oz", "8 Fl Oz", "12 Fl Oz", "16 Fl Oz"))
CAPACITY = Group("Size", (), ("8 Ounce", "11 Ounce", "15 Ounce", "20 Ounce"))
WEIGHT = Group("Size", (), ("1/2 Pound", "1 Pound", "2 Pound", "5 Pound"))
LENGTH = Group("Length", (), ("3 Feet", "6 Feet", "10 Feet", "15 Feet"))
STORAGE = Group("Capacity", (), ("256 GB", "512 GB", "1 TB", "2 TB", "4 TB"))
SWITCH = Group("Style", (), ("Clicky", "Linear", "Tactile", "60% Layout"))
SQUARE = Group("Size", (), ('16" x 16"', '18" x 18"', '12" x 20"', '24" x 24"'))
DIAMETER = Group("Size", (), ('4" Round', '6" Round', '10" Round', '14" Round'))
FLOOR = Group("Size", (), ("2' x 3'", "4' x 6'", "5' x 8'", "8' x 10'"))
COCOA = Group("Flavor", (), ("55% Cocoa", "70% Cocoa", "85% Cocoa", "Hazelnut", "Sea Salt & Toffee"))
SNACK = Group("Flavor", (), ("Honey Oat", "Cranberry", "Maple Pecan", "Apple/Cinnamon", "Baker's Choice"))
BREW = Group("Flavor", (), ("Chamomile", "Ginger", "Hibiscus", "Jasmine", "Licorice"))
ROAST = Group("Roast", (), ("Light", "Medium", "Dark", "Decaf"))
HEAT = Group("Heat", (), ("Mild", "Smoky", "Extra Hot", "Are You Sure?"))
