"""One workspace, and one meaning of a path, from a project's root, notebooks/ and reports/."""

import pytest
from conftest import png, words, write_data_folder
from tiny import pixels

import strcr
from strcr import workbench as wb
from strcr.cli import main
from strcr.data.folder import Data
from strcr.data.harvest import list_photos
from strcr.hints import lexicon_entries
from strcr.storage import located, runs_folder
from strcr.workbench import views

FOLDERS = (".", "notebooks", "reports")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("STRCR_HOME")
    assert main(["init", str(tmp_path / "project")]) == 0
    return tmp_path / "project"


@pytest.mark.parametrize("prefix", ["", "../"])
def test_every_input_is_found_from_every_folder(project, monkeypatch, prefix):
    write_data_folder(project / "train")
    (project / "reports" / "train").mkdir()  # the figures of the train notebook
    (project / "photos").mkdir()
    (project / "photos" / "shop.png").write_bytes(png(pixels(1)[0]))
    (project / "word.png").write_bytes(words(1, 1)[0][0])
    (project / "words.txt").write_text("bread\nbutter\n")
    config, seen = strcr.preset("smoke", data=f"{prefix}train", words=f"{prefix}words.txt"), []
    for folder in FOLDERS:
        monkeypatch.chdir(project / folder)
        assert runs_folder() == project / "runs"
        assert [file.name for file in list_photos(f"{prefix}photos").files] == ["shop.png"]
        assert len(views.open_image(f"{prefix}word.png")) == 1
        assert lexicon_entries(f"{prefix}words.txt") == {"bread", "butter"}
        assert wb.own_crops(config.data, None) == config.data
        seen.append(Data(config.replace(rendered_words=4)).training_fingerprints(consistency=True))
    assert seen[0] == seen[1] == seen[2]
    assert not list(project.glob("*/runs"))


def test_a_path_that_exists_from_the_current_folder_keeps_its_meaning(project, monkeypatch):
    for folder in (project.parent, project, project / "notebooks"):
        (folder / "data").mkdir()
    monkeypatch.chdir(project)
    assert located("../data").resolve() == project.parent / "data"
    monkeypatch.chdir(project / "notebooks")
    assert located("data").resolve() == project / "notebooks" / "data"
    assert located("../data").resolve() == project / "data"
    with pytest.raises(strcr.StrcrError, match=f"no data folder at {project / 'absent'}"):
        Data(strcr.preset("smoke", data="absent"))
