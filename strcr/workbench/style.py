"""The look of figures and of HTML output."""

import html

import seaborn as sns
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
CONSISTENCY, SUPERVISED, ACCENT, RIGHT, WRONG = "#0072B2", "#7F7F7F", "#E69F00", "#009E73", "#D7191C"
PAGE_WIDTH = 9.0  # inches


def use_style() -> None:
    sns.set_theme(
        context="paper",
        style="ticks",
        palette=[CONSISTENCY, ACCENT, RIGHT, "#CC79A7", "#56B4E9", "#D55E00"],
        font="DejaVu Sans",
        rc={
            "text.parse_math": False,  # a label such as $x$ stays text
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "axes.titlesize": 10,
            "legend.frameon": False,
            "pdf.fonttype": 42,
        },
    )


def new_figure(height: float, width: float = PAGE_WIDTH) -> Figure:
    """A figure outside pyplot, which only `Notebook.figure` displays."""
    return Figure((width, height), layout="constrained")


def text(content: object) -> str:
    """Anything as literal HTML text. A lone dollar sign in its own element cannot start a formula."""
    return html.escape(str(content)).replace("$", "<span>$</span>")


def block(markup: str, kind: str) -> str:
    """Wrap markup that is already safe, and keep MathJax out of it."""
    return f'<div class="strcr-{kind} tex2jax_ignore mathjax_ignore">{markup}</div>'
