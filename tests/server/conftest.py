import pytest

from shopfloor.suites.cart.suite import load_cart
from tests.server.serving import served
from tests.support import needs, needs_program

LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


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


@pytest.fixture(scope="module")
def chromium():
    needs("playwright.sync_api")
    return needs_program("chromium")


@pytest.fixture(scope="module")
def browser(chromium):
    with (
        needs("playwright.sync_api").sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY) as launched,
    ):
        yield launched
