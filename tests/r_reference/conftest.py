import pytest

from tests.r_reference.bridge import connect


@pytest.fixture(scope="session")
def R_if_present(pytestconfig):
    return None if pytestconfig.getoption("recorded") else connect()


@pytest.fixture
def R(R_if_present):
    if R_if_present is None:
        pytest.skip("R is not installed")
    return R_if_present
