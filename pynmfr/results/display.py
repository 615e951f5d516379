"""How results look in a notebook and in a terminal."""

import html
import shutil

import pandas as pd


def _with_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Make integers of the columns of whole numbers, so that 30 runs do not print as 30.0."""
    numbers = table.select_dtypes(float)
    is_whole = ((numbers == numbers.round()) & (numbers.abs() < 1e9)).all()
    return table.astype(dict.fromkeys(numbers.columns[is_whole], int))


def text_table(title: str, table: pd.DataFrame) -> str:
    """Return a titled table that wraps as R's do, with its first column before each part."""
    width = shutil.get_terminal_size().columns
    # pandas gives the name of the index a line of its own, unless it is that of the columns.
    first = table.columns[0]
    rows = _with_counts(table).set_index(first).rename_axis(index=None, columns=first)
    body = rows.to_string(na_rep="NA", max_rows=60, line_width=width)
    return "\n".join([f"<{title}>", *(line.rstrip(" \\") for line in body.splitlines())])


def html_table(title: str, table: pd.DataFrame, header: bool = True) -> str:
    """Return a titled table in which labels stay text, for the browser and for MathJax."""
    body = _with_counts(table).to_html(
        header=header, index=False, border=0, na_rep="NA", max_rows=60
    )
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b>{body}</div>'
