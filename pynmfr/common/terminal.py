"""Whether anybody is there to read about progress."""

import sys


def is_watched() -> bool:
    """Tell whether this process runs in a notebook or a terminal."""
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
