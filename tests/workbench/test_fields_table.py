"""The field's table, and its LaTeX."""

import shutil
import subprocess

import pytest
from conftest import HOSTILE
from made_up import SIX, MadeUp

from strcr import workbench as wb
from strcr.workbench.studies.benchmarks import groups, usual_names

UNION = ["artistic", "contextless", "curve", "general", "multi_oriented", "multi_words", "salient"]
THREE = wb.SUPERVISED | wb.sweep("threshold", [0.3, 0.5])


def test_benchmarks_have_their_usual_order_and_each_group_its_own_average():
    union = dict.fromkeys(UNION, 100) | {"general": 1000}
    notebook = MadeUp(lambda _: 80, SIX | {"IC13_857": 857, "ic15_1811": 1811, "mine": 50} | union)
    wb.show_benchmarks(wb.Study(notebook, THREE))
    large, small, hard, others, scores = map(
        notebook.saved,
        ["benchmarks", "benchmarks_857_1811", "benchmarks_union14m", "benchmarks_others", "scores"],
    )
    assert ", ".join(large) == (
        "arm, IIIT5k (3,000), SVT (647), IC13 (1,015), IC15 (2,077), SVTP (645), CUTE80 (288), "
        "average (7,672), seconds"
    )
    assert list(small)[3:5] == ["IC13 (857)", "IC15 (1,811)"] and list(small["arm"]) == list(THREE)
    # The made-up models read 72% of the sets before "d" in the alphabet, and 80% of the rest.
    assert small["average (7,248)"][0] == pytest.approx(80 - 8 * 288 / 7248, abs=0.03)
    assert [name.split()[0] for name in hard][1:4] == ["Curve", "Multi-Oriented", "Artistic"]
    assert hard["mean"][0] == pytest.approx((3 * 72 + 4 * 80) / 7, abs=1e-3)
    assert list(others)[1] == "mine (50)" and len(scores) == 3 * 17
    for path in notebook.folder.glob("*.csv"):
        names = path.read_text(encoding="utf-8").splitlines()[0].replace(",0", "").split(",")
        assert len(names) == len(set(names))


def test_only_a_whole_group_of_the_usual_sizes_gets_the_fields_average():
    assert not groups(SIX | {"SVT": 600})
    assert not groups({name: size for name, size in SIX.items() if name != "IC13_1015"} | {"IC13": 857})
    own = {"general": 9, "svt_test": 647, "SVT": 647, "icdar2013": 857, "SVT_night": 5}
    assert list(usual_names(own).values()) == ["svt_test", "SVT", "IC13", "general", "SVT_night"]


def test_tables_give_each_arms_seconds_with_its_warm_start():
    notebook = MadeUp(lambda _: 60, step_seconds=lambda config: 2 + 3 * config.consistency)
    wb.show_results(wb.Study(notebook, THREE))
    warm = 6 * 2 + 2
    for name in ("benchmarks", "summary"):
        assert list(notebook.saved(name)["seconds"]) == [warm + 10, warm + 22, warm + 22]
    assert f"whole warm start ({warm} s), even if it is shared" in notebook.paragraphs("table")[0]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_every_table_compiles_and_the_fields_fits_a_page():
    notebook = MadeUp(lambda config: 60 + 9 * config.consistency, SIX | {HOSTILE: 9})
    names = ["[x] *a_b^c~#1 50% {y} --z", "\\input{none} `a` “é” |\n\n", "plain"]
    study = wb.Study(notebook, dict(zip(names, THREE.values(), strict=True)), [0, 1])
    wb.show_results(study, wb.paper.AUGMENTATION)
    wb.show_benchmarks(study)
    wb.conclude(study, [wb.Claim("a < b & c", *names[:2], within=1)])
    tables = sorted(path.name for path in notebook.folder.glob("*.tex"))
    body = "".join(rf"\typeout{{TABLE {name}}}\input{{{name}}}\clearpage" for name in tables)
    # As wide as the two columns of a CVPR page.
    preamble = r"\documentclass{article}\usepackage{booktabs}\setlength{\textwidth}{6.875in}"
    (notebook.folder / "all.ltx").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.ltx"]
    done = subprocess.run(command, cwd=notebook.folder, capture_output=True, errors="replace", check=False)
    assert done.returncode == 0 and len(tables) == 6, done.stdout
    assert "Overfull" not in done.stdout.split("TABLE benchmarks.tex")[1].split("TABLE")[0]
