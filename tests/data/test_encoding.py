import pytest

from shopfloor.data.build import detail_row
from shopfloor.storage.tables import to_row

EVERY_CHARACTER = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))


@pytest.mark.parametrize("text", [EVERY_CHARACTER, "lone \ud800"], ids=["every character", "lone surrogate"])
def test_the_rows_that_a_digest_covers_do_not_depend_on_the_encoder(sample_shop, text):
    product = sample_shop.pack.product_at(0)._replace(description=text)
    assert detail_row(product) == to_row(product[3:-2])
