"""`strcr report`: execute notebooks where needed, export them, and keep the index page."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import nbformat
import papermill
import traitlets.config
import zmq
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from strcr.config import Config, check_names
from strcr.errors import StrcrError
from strcr.storage import atomic_write, reports_folder
from strcr.workbench.parameters import assigned_names
from strcr.workbench.reports.page import CREDIT, INDEX, Abstract, page, read_abstract, report
from strcr.workbench.style import text

ENCRYPTION = "auto" if zmq.has("curve") else "disabled"  # a kernel warns of a plain connection


def build_reports(sources: Sequence[Path], out: Path | None, parameters: Mapping[str, str]) -> Iterator[Path]:
    """Yields each report when it is written. A parameter goes to the notebooks that take it."""
    folder = (out or reports_folder()).absolute()
    notebooks = {source: _read(source) for source in sources}
    targets = {source: folder / f"{source.stem}.html" for source in notebooks}
    _refuse_clashes([*targets.values(), folder / INDEX])
    taken = {source: _parameter_names(notebook) for source, notebook in notebooks.items()}
    check_names("parameter", parameters, dict.fromkeys(name for names in taken.values() for name in names))
    folder.mkdir(parents=True, exist_ok=True)
    for source, notebook in notebooks.items():
        given = {name: value for name, value in parameters.items() if name in taken[source]}
        executed = notebook if _is_executed(notebook) and not given else _execute(source, given, folder)
        _write_page(targets[source], report(executed, source))
        _write_index(folder)
        yield targets[source]
    if len(notebooks) > 1:
        yield folder / INDEX


def _read(source: Path) -> nbformat.NotebookNode:
    if not source.is_file():
        raise StrcrError(f"There is no notebook at {source}.")
    try:
        notebook: nbformat.NotebookNode = nbformat.read(source, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise StrcrError(f"{source} is not a Jupyter notebook.") from None
    return notebook


def _refuse_clashes(targets: list[Path]) -> None:
    for target in targets:
        if targets.count(target) > 1:
            raise StrcrError(f"Two pages would be written to {target}. Rename one of the notebooks.")
        if target.exists() and not read_abstract(target):
            raise StrcrError(f"{target} was not written by strcr. Move it, or choose another --out.")


def _parameter_names(notebook: nbformat.NotebookNode) -> list[str]:
    cells = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    declared = [name for cell in cells for name in assigned_names(cell.source)]
    return [*declared, *Config.meanings()] if declared else []


def _is_executed(notebook: nbformat.NotebookNode) -> bool:
    """Only by papermill: outputs saved in JupyterLab may be older than the code above them."""
    execution = notebook.metadata.get("papermill", {})
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    in_order = [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    return bool(execution.get("end_time")) and not execution.get("exception") and in_order


def _execute(source: Path, given: dict[str, str], folder: Path) -> nbformat.NotebookNode:
    print(f"Executing {source}", file=sys.stderr)
    notebook = load_notebook_node(str(source))
    # papermill replaces the parameters of an earlier execution, so carry over those that are not given again.
    if parameters := {**notebook.metadata.papermill.get("parameters", {}), **given}:
        # execute_notebook would do this too, but would call every setting an unknown parameter.
        notebook = parameterize_notebook(notebook, parameters, kernel_name="python3", language="python")
    with _reports_go_to(folder):
        try:
            executed: nbformat.NotebookNode = papermill.execute_notebook(
                notebook,
                output_path=None,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                config=traitlets.config.Config(KernelManager={"transport_encryption": ENCRYPTION}),
            )
        except papermill.PapermillExecutionError as error:
            cause = error.evalue if error.ename == StrcrError.__name__ else str(error)
            raise StrcrError(f"{source}: {cause}") from None
    return executed


@contextmanager
def _reports_go_to(folder: Path) -> Iterator[None]:
    """papermill has no option for its kernel's environment, which is that of this process."""
    before = os.environ.get("STRCR_REPORTS")
    os.environ["STRCR_REPORTS"] = str(folder)
    try:
        yield
    finally:
        del os.environ["STRCR_REPORTS"]
        if before is not None:
            os.environ["STRCR_REPORTS"] = before


def _write_index(folder: Path) -> None:
    entries = [
        f'<h3><a href="{quote(path.name)}">{text(abstract.title)}</a></h3><p>{text(abstract.finding)}</p>'
        for path in sorted(folder.glob("*.html"), key=lambda path: (path.stem != "train", path.stem))
        if path.name != INDEX and (abstract := read_abstract(path))
    ]
    index = page(Abstract("Reports", ""), "\n".join([f"<nav>{CREDIT}</nav>", "<h1>Reports</h1>", *entries]))
    _write_page(folder / INDEX, index)


def _write_page(path: Path, markup: str) -> None:
    with atomic_write(path) as file:
        file.write(markup.encode())
