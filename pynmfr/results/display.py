"""How results look in a notebook."""

import html

import pandas as pd


def html_table(title: str, table: pd.DataFrame, header: bool = True) -> str:
    """Return a titled table in which labels stay text, for the browser and for MathJax."""
    body = table.to_html(
        header=header, index=False, border=0, na_rep="NA", max_rows=60, float_format="{:.6g}".format
    )
    return f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(title)}</b>{body}</div>'
