"""A Dask cluster for a test."""

from contextlib import contextmanager


@contextmanager
def local_client(**settings):
    """Yield the client of a cluster on this machine alone, which has no dashboard.

    A scheduler always serves HTTP, and with ``dashboard_address=None`` does so on the dashboard's
    port 8787. So it is given a free port of the loopback address instead.
    """
    from distributed import Client, LocalCluster

    private = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings |= {"host": "127.0.0.1", "silence_logs": 50, "scheduler_kwargs": private}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        yield client
