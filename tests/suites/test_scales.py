import pytest

from shopfloor.storefront.scales import is_surely_absent, read_size


@pytest.mark.parametrize(
    ("asked", "listed", "absent"),
    [
        ("green", ["black", "navy | white"], True),
        ("gray", ["black", "grey"], False),
        ("red", ["black", "wine"], False),
        ("light blue", ["black", "blue"], False),
        ("brown", ["a", "b"], False),
        ("brown", ["black", "leopard"], False),
        ("pink", ["black", "white"], False),
        ("small", ["medium", "x-large"], True),
        ("small", ["small", "x-large"], False),
        ("xx-large", ["unisex xl", "unisex 2xl"], False),
        ("medium", ["7", "8"], False),
        ("9.5", ["9", "10"], True),
        ("9.0", ["9", "10"], False),
        ("41", ["8", "9"], False),
        ("12 x 18", ["12 x 16", "16 x 24"], True),
        ("24 x 16", ["12 x 16", "16 x 24"], False),
        ('52"w x 96"l', ["52x84in", "52x96in"], False),
    ],
)
def test_a_value_is_absent_only_if_no_listed_one_may_mean_it(asked, listed, absent):
    assert is_surely_absent(asked, listed, ["Pink Mug"]) == absent


def test_sizes_are_ordered_however_they_are_spelt():
    ranks = [read_size(value).rank for value in ("xxs", "x-small", "s", "medium", "l", "extra large", "2xl", "xxxl")]
    assert ranks == sorted(set(ranks))
    assert read_size("2x-large") == read_size("xxl")
    assert read_size("9.5") < read_size("10")
    assert read_size("8 oz").scale != read_size("8").scale
    assert [read_size(value) for value in ("one size", "s | m", "30 x 32")] == [None] * 3
