import pytest

from shopfloor import ShopSpec


@pytest.fixture(scope="session")
def errands():
    return ShopSpec("errands").open()
