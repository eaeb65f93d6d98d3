import signal

import pytest


def pytest_addoption(parser):
    parser.addoption("--thorough", type=int, default=1, help="multiply the number of seeded instances by this")


@pytest.fixture
def seeds(request):
    """seeds(n) is range(n), or a multiple of it with --thorough."""
    return lambda count: range(count * request.config.getoption("--thorough"))


@pytest.fixture(autouse=True, scope="session")
def _hear_ctrl_c():
    """A run that a shell started in the background ignores Ctrl-C, and the tests that press it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
