"""What every notebook starts with: its config, its training, and its outputs."""

import html
import io
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from strcr import presets, progress
from strcr.config import Config
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.storage import atomic_write, reports_folder
from strcr.training.run import Run
from strcr.training.train import train
from strcr.workbench import live, tables
from strcr.workbench.curves import training_curves
from strcr.workbench.parameters import chosen_settings
from strcr.workbench.provenance import sections
from strcr.workbench.style import SUPERVISED, block, data_url, text, use_style

REDRAW_SECONDS = 10
WEBP_SIDE = 16_000  # pixels; the format allows little more


class Notebook:
    """Figures and tables are shown, and saved under reports/NAME/. Simulated data is marked on each."""

    def __init__(
        self,
        name: str,
        preset: str | None = None,
        data: str | Path | None = None,
        settings: Mapping[str, Any] | str | None = None,
        **fixed: object,
    ) -> None:
        self.chosen = chosen_settings(settings)
        given = {"data": data} | fixed | self.chosen
        self.preset: str | None = presets.preset_name(preset, **given)  # which reports name
        self.config = presets.preset(self.preset, **given)
        self.data = Data(self.config)
        self.simulated = self.data.simulated  # whether outputs are marked so
        self.folder = reports_folder() / name
        self._runs: dict[Run, str] = {}
        use_style()
        if "ipykernel" in sys.modules:
            progress.bar_class = live.NotebookBar

    def train(self, config: Config, name: str) -> Run:
        """Train, or find, one run, with live curves."""
        plot, drawn = live.Slot(), 0.0

        def redraw(run: Run) -> None:
            nonlocal drawn
            if time.monotonic() - drawn > REDRAW_SECONDS:
                if run.config.warm_steps == config.warm_steps:
                    title, reference = name, {known: first for first, known in list(self._runs.items())[:1]}
                else:
                    title, reference = "warm start", {}
                curves = self._stamped(training_curves(reference | {title: run}))
                plot.fill(_image(curves, f"Training curves of {title}", dpi=100))
                drawn = time.monotonic()

        try:
            run = train(config, on_log=None if live.is_headless() else redraw, title=name)
        finally:
            plot.clear()
        self._runs.setdefault(run, name)
        return run

    def twins(self) -> tuple[Run, Run]:
        """The supervised run and the consistency run of this notebook's config."""
        consistency = self.config.replace(consistency=True)
        _ = Data(consistency)  # a missing unlabeled/ should fail before the twin trains
        return self.train(consistency.supervised_twin(), "supervised"), self.train(consistency, "consistency")

    def require_tests(self) -> None:
        """For a notebook that shows scores, before it trains."""
        if not (self.data.simulated or self.data.tests):
            raise StrcrError(
                f"This notebook shows test scores, and {self.config.data} has no test/ to score on. Put "
                "labeled crops there, or use the own_data notebook, which needs none."
            )

    def figure(self, figure: Figure, name: str, caption: str, own_image: bool = False) -> None:
        """A figure of the user's `own_image` is not marked as simulated."""
        if not own_image:
            figure, caption = self._stamped(figure), self._marked(caption)
        with atomic_write(self._path(f"{name}.pdf")) as file:
            figure.savefig(file, format="pdf", bbox_inches="tight", dpi=200)
        self._show(f"{_image(figure, caption, dpi=150)}<p>{text(caption)}</p>", "figure")

    def table(self, table: pd.DataFrame, name: str, caption: str) -> None:
        """The table's index is not shown."""
        caption = self._marked(caption)
        saved = table.assign(data="simulated") if self.simulated else table
        for suffix, content in {"csv": tables.to_csv(saved), "tex": tables.to_latex(table, caption)}.items():
            with atomic_write(self._path(f"{name}.{suffix}")) as file:
                file.write(content.encode())
        self._show(f"<p>{text(caption)}</p>{tables.to_html(table)}", "table")

    def finding(self, *paragraphs: str) -> None:
        """State computed results. A report puts them first."""
        if self.simulated and paragraphs:
            paragraphs = (f"On simulated data, not real images: {paragraphs[0]}", *paragraphs[1:])
        self._show("".join(f"<p>{text(paragraph)}</p>" for paragraph in paragraphs), "finding")

    def commands(self, caption: str, *lines: str) -> None:
        """Lines to copy. A report puts them after the findings."""
        code = "".join(f'<pre style="white-space:pre-wrap">{text(line)}</pre>' for line in lines)
        self._show(f"<p>{text(caption)}</p>{code}", "finding")

    def provenance(self) -> None:
        """Settings, data, runs, hardware and versions. A report puts them last."""
        self.appendix(sections(self.config, self.data, self._runs))

    def appendix(self, parts: Mapping[str, pd.DataFrame]) -> None:
        """Tables of provenance, under their titles."""
        self._show(
            "".join(f"<h3>{text(title)}</h3>{tables.to_html(table)}" for title, table in parts.items()),
            "provenance",
        )

    def _stamped(self, figure: Figure) -> Figure:
        if self.simulated:
            figure.text(
                1, 1, "simulated data", ha="right", va="bottom", color=SUPERVISED, size=8, style="italic"
            )
        return figure

    def _marked(self, caption: str) -> str:
        return f"{caption} Simulated data." if self.simulated else caption

    def _path(self, name: str) -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def _show(self, markup: str, kind: str) -> None:
        display({"text/html": block(markup, kind)}, raw=True, metadata={"strcr": kind, "preset": self.preset})


def _image(figure: Figure, description: str, dpi: int) -> str:
    webp = io.BytesIO()  # a gallery of crops takes a fifth of the bytes of a PNG
    resolution = min(dpi, WEBP_SIDE / max(figure.get_size_inches()))
    figure.savefig(webp, format="webp", dpi=resolution, bbox_inches="tight", pil_kwargs={"quality": 90})
    source = data_url("image/webp", webp.getvalue())
    size = f"width:{figure.get_figwidth():g}in;max-width:100%"
    return f'<img src="{source}" alt="{html.escape(description)}" style="{size}">'
