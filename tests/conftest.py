import gc
import json
import sys

import pytest
from hypothesis import HealthCheck, settings
from support.fake_upstream import FakeUpstream
from support.mock_server import MockServer
from support.project import ProjectBuilder
from support.single_flow import SingleFlow

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def disable_gc_freeze():
    """Stop in-process commands from freezing pytest's heap, which hides objects from `gc.get_referrers`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gc, "freeze", lambda: None)
        yield


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def project(tmp_path):
    return ProjectBuilder(tmp_path / "project")


@pytest.fixture
def api():
    with MockServer() as server:
        yield server


@pytest.fixture
def other_api():
    """A mock server at a second origin."""
    with MockServer() as server:
        yield server


@pytest.fixture
def flow(project, api, other_api):
    return SingleFlow(project, API=api.url, HOST=api.host, OTHER=other_api.host, PYTHON=json.dumps(sys.executable))


@pytest.fixture
def upstream(project):
    upstream = FakeUpstream(project)
    yield upstream
    upstream.stop()
