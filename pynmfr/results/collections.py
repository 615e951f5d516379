"""Several fits under their names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pynmfr.common.arguments import match_name, starting_with
from pynmfr.data.labels import positions
from pynmfr.results.display import html_table
from pynmfr.results.fits import NMFfit, NMFfitX, Timing


class NMFList(Sequence[NMFfit | NMFfitX]):
    """The fits of several algorithms, as `nmf` returns them for a list of methods.

    ``x[0]`` and ``x["lee"]`` give one fit, and a slice or a list gives another `NMFList`.

    Parameters
    ----------
    fits : dict
        Results of `nmf` by name.

    See Also
    --------
    compare : A table of their measures.
    consensusmap, plot : Draw them together.

    Examples
    --------
    >>> fits = nmf([[1, 2], [3, 5]], 1, ["brunet", "lee"], seed=1)
    >>> fits.names, fits["lee"] is fits[1]
    (['brunet', 'lee'], True)
    """

    def __init__(self, fits: Mapping[str, NMFfit | NMFfitX]) -> None:
        self.fits = dict(fits)

    @property
    def names(self) -> list[str]:
        return list(self.fits)

    @property
    def runtime(self) -> Timing:
        """The time that all the fits took."""
        return Timing.total(x.runtime_all if isinstance(x, NMFfitX) else x.runtime for x in self)

    @property
    def _first_fit(self) -> str | None:
        return next((f"[{name!r}]" for name in self.fits), None)

    def __len__(self) -> int:
        return len(self.fits)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice | list | range | np.ndarray):
            chosen = positions(key, len(self), pd.Index(self.names), "fit")
            return NMFList({self.names[k]: self[k] for k in chosen})
        if not isinstance(key, str):
            return self.fits[self.names[key]]
        if not starting_with(key, self.fits):  # R names the fits by method, whatever was given
            methods = [getattr(each, "method", None) for each in self]
            if methods.count(key) == 1:
                return self[methods.index(key)]
        return self.fits[match_name(key, self.fits, "fit")]

    def _repr_html_(self) -> str:
        rows = [{"name": name} | fit.overview() for name, fit in self.fits.items()]
        return html_table("NMFList", pd.DataFrame(rows))

    def __repr__(self) -> str:
        lines = [f"Length: {len(self)}", f"Method(s): {', '.join(self.fits)}"]
        return "\n".join(["<Object of class: NMFList >", *lines, f"Total timing:\n {self.runtime}"])
