import pytest

from shopfloor.suites.cart.suite import load_cart
from tests.server.serving import SLOW, served
from tests.support import needs, needs_program

LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
# Playwright turns the back/forward cache off, and people's browsers have it on.
NO_CACHE = ["--disable-back-forward-cache"]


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
        driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY, ignore_default_args=NO_CACHE) as launched,
    ):
        yield launched


@pytest.fixture
def firefox(monkeypatch):
    """Debian's Firefox, which can look up no host."""
    if not SLOW:
        pytest.skip("slow: set SHOPFLOOR_TESTS_SLOW=1")
    webdriver = needs("selenium.webdriver")
    monkeypatch.setenv("SE_OFFLINE", "true")
    options = webdriver.FirefoxOptions()
    options.binary_location = needs_program("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    with webdriver.Firefox(options, webdriver.FirefoxService(needs_program("geckodriver"))) as driver:
        yield driver
