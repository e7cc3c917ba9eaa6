"""The committed reports."""

import re
from pathlib import Path

from strcr.workbench.reports.page import read_abstract

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "reports" / "published"


def test_every_experiment_has_a_report_and_all_fit_in_ten_megabytes():
    patterns = ("train.ipynb", "ablate_*.ipynb", "show_*.ipynb")
    names = {path.stem for pattern in patterns for path in (ROOT / "notebooks").glob(pattern)}
    pages = list(PUBLISHED.glob("*.html"))
    assert {page.stem for page in pages} == names | {"index"}
    assert sum(page.stat().st_size for page in pages) < 10_000_000


def test_only_reports_on_simulated_data_show_crops_and_none_names_a_machines_folder():
    for page in PUBLISHED.glob("*.html"):
        is_simulated = read_abstract(page).finding.startswith("On simulated data")
        assert is_simulated == page.stem.startswith("show_")
        assert not re.search(r"<td[^>]*>(/|~|\.\./)\w+/", page.read_text(encoding="utf-8"))
