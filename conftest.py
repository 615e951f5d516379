"""Settings shared by the tests and by the examples in the docstrings and the docs."""

import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# numba notices a change only in a kernel's own file, not in the kernels that it calls.
_ROOT = Path(__file__).parent
_SOURCES = [path.read_bytes() for path in sorted(_ROOT.glob("pynmfr/**/*.py"))]
_DIGEST = hashlib.sha256(
    b"".join(text for text in _SOURCES if b"kernels.compile" in text or b"numba" in text)
)
os.environ.setdefault("NUMBA_CACHE_DIR", str(_ROOT / ".numba_cache" / _DIGEST.hexdigest()[:12]))

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _fresh_package(doctest_namespace, request):
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure

    import pynmfr

    doctest_namespace.update(
        {name: getattr(pynmfr, name) for name in pynmfr.__all__}, np=np, pd=pd, Figure=Figure
    )
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace["folder"] = request.getfixturevalue("tmp_path")
    pynmfr.set_seed(0)
    yield
    pynmfr.nmf_resetOptions()
