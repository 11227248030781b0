"""How a study's results look in a notebook."""

import html

import pandas as pd

MOST_ROWS = 40  # of a table
SHOWN = ["estimator", "n", "measure", "mean", "mean_se", "sd", "q50", "best", "difference", "difference_se", "defined"]


def display(title: str, remarks: list[str], measures: pd.DataFrame, labels: dict[int, str]) -> str:
    """`measures` is the table of that name. pandas escapes the text in it."""
    table = measures.assign(case=measures["case"].map(labels))[["case", *SHOWN]]
    table = table.loc[:, (table.notna() & (table != "")).any()]
    if len(table) > MOST_ROWS:
        remarks = [*remarks, f"These are the first {MOST_ROWS} of the {len(table):,} rows of .measures."]
    rows = table.head(MOST_ROWS).to_html(index=False, na_rep="", float_format="{:.4g}".format, border=0)
    paragraphs = "".join(f"<p>{html.escape(remark)}</p>" for remark in remarks)
    # The classes keep MathJax from reading a user's dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><h3>{html.escape(title)}</h3>{rows}{paragraphs}</div>'
