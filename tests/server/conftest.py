import pytest

from shopfloor.suites.cart.suite import load_cart
from tests.server.serving import served


@pytest.fixture(scope="session")
def cart_shop(home):
    return load_cart("sample")


@pytest.fixture(scope="module")
def http(sample_shop, tmp_path_factory):
    with served(sample_shop, tmp_path_factory.mktemp("classic")) as client:
        yield client


@pytest.fixture(scope="module")
def cart_http(cart_shop, tmp_path_factory):
    with served(cart_shop, tmp_path_factory.mktemp("cart")) as client:
        yield client
