"""The look of figures and of HTML output."""

import base64
import html
from collections.abc import Mapping

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from strcr.config import Config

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


def method_colour(config: Config) -> str:
    return CONSISTENCY if config.consistency else SUPERVISED


def distinct_colours(configs: Mapping[str, Config]) -> dict[str, ColorType]:
    """The first run of each kind in its method's colour, and the others in colours of their own."""
    others, colours = iter(sns.color_palette(n_colors=len(configs) + 1)[1:]), dict[str, ColorType]()
    for name, config in configs.items():
        colours[name] = next(others) if method_colour(config) in colours.values() else method_colour(config)
    return colours


def new_figure(height: float, width: float = PAGE_WIDTH) -> Figure:
    """A figure outside pyplot, which only `Notebook.figure` displays."""
    return Figure((width, height), layout="constrained")


def text(content: object) -> str:
    """Anything as literal HTML text. A lone dollar sign in its own element cannot start a formula."""
    return html.escape(str(content)).replace("$", "<span>$</span>")


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def block(markup: str, kind: str) -> str:
    """Wrap markup that is already safe, and keep MathJax out of it."""
    return f'<div class="strcr-{kind} tex2jax_ignore mathjax_ignore">{markup}</div>'
