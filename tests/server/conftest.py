from concurrent.futures import ThreadPoolExecutor

import pytest
from support.issuer import MockIssuer
from support.project import ProjectBuilder
from support.serving import ERAS, TRANSPORTS
from support.shop_api import ShopApi


@pytest.fixture(scope="module")
def shared_shop():
    with ShopApi() as shop:
        yield shop


@pytest.fixture
def shop(shared_shop):
    """The module's `ShopApi`, with empty request logs."""
    shared_shop.reset()
    yield shared_shop
    shared_shop.released.set()


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return ProjectBuilder(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module", params=ERAS)
def era(request):
    return request.param


@pytest.fixture(scope="module", params=TRANSPORTS)
def transport(request):
    return request.param


@pytest.fixture
def run_in_background():
    """A function that starts a blocking call in a thread and returns its future."""
    pool = ThreadPoolExecutor(32)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture(scope="module")
def issuer():
    with MockIssuer() as issuer:
        yield issuer
