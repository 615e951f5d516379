import pytest

from pynmfr.rbase import random
from tests.clusters import local_client


@pytest.fixture
def unseeded():
    """The global generator as a new process has it."""
    random._GLOBAL[0] = random._unpredictable()


def _two_workers():
    with local_client(n_workers=2, threads_per_worker=1) as client:
        yield client


client = pytest.fixture(_two_workers, scope="module", name="client")
# A cluster does not always replace a killed worker, so a test that kills one has its own.
own_client = pytest.fixture(_two_workers, name="own_client")
