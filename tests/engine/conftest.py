import pytest

from pynmfr.rbase import random


@pytest.fixture
def unseeded():
    """The global generator as a new process has it."""
    random._GLOBAL[0] = random._unpredictable()


def _two_workers():
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


client = pytest.fixture(_two_workers, scope="module", name="client")
# A cluster does not always replace a killed worker, so a test that kills one has its own.
own_client = pytest.fixture(_two_workers, name="own_client")
