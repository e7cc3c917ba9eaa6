import numpy as np
import pytest
from conftest import png, write_lmdb
from scenes import drawn, scene, upload
from tiny import CPU, lively_model

from strcr import Recognizer, StrcrError
from strcr.data.batches import Pool
from strcr.data.cache import CachedSet
from strcr.data.crops import decode_all
from strcr.data.images import open_image
from strcr.data.stored import open_set
from strcr.portable.photos import PHOTO
from strcr.workbench import widgets


@pytest.mark.parametrize("width", [400, 800, 4000])
def test_a_photo_is_named_with_the_remedy_and_still_opens_whole(width):
    photo = scene().resize((width, width * 3 // 4))
    [word] = Recognizer(lively_model(), CPU).read(photo)
    assert (word.text, word.confidence) == ("", 0)
    assert "--photos" in word.problem and "strcr harvest" in word.problem
    assert open_image(photo).size == photo.size


@pytest.mark.parametrize("size", [400, 1500])
def test_a_sharp_or_grainy_close_up_is_no_photo(size):
    words = [drawn(text, size) for text in ("A", "g", "24", "OPEN")]
    words += [words[2].rotate(90, expand=True), words[3].rotate(30, expand=True, fillcolor="white")]
    faint = np.asarray(words[2].convert("L")) / 3 + 90
    words.append(faint + np.random.default_rng(0).normal(0, 12, faint.shape))
    assert decode_all(words, [""] * len(words)).problems == {}


def test_training_skips_and_counts_photos_and_refuses_a_set_of_them(tmp_path):
    def pool(name, images):
        return Pool(CachedSet(open_set(write_lmdb(tmp_path / name, images)), name), "unlabeled", None, 0)

    word, photo = png(np.asarray(drawn("Open"))), png(np.asarray(scene()))
    few = pool("few", [word, photo, word])
    assert (few.count, few.skipped) == (2, {PHOTO: 1})
    with pytest.raises(StrcrError, match=r"2 × whole photo.*strcr harvest"):
        pool("most", [word, photo, photo])


def test_the_upload_widget_says_that_it_is_a_photo():
    panel = widgets.image_reader({"tiny": Recognizer(lively_model(), CPU)}, False)
    panel.controls["files"].value = upload(scene())
    assert "whole photo" in panel.html and "strcr harvest" in panel.html
