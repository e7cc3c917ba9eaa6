import io
import pickle
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from strcr import StrcrError
from strcr.data.crops import decode_all
from strcr.data.images import open_image
from strcr.portable import colours

pytestmark = pytest.mark.filterwarnings("error")

NOISE = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)


def encoded(image, kind="png", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decode(source):
    crops = decode_all([source], [""])
    assert not crops.problems
    return crops.images[0], crops.aspects[0]


def test_crop_is_resized_bicubically_and_keeps_its_aspect_ratio():
    image = Image.fromarray(NOISE)
    crop, aspect = decode(encoded(image))
    np.testing.assert_array_equal(crop, image.resize((100, 32), Image.Resampling.BICUBIC))
    assert aspect == np.float32(1.4)


def ink(dark, light, dtype=np.uint8):
    """Dark on the left and light on the right."""
    return Image.fromarray(np.array([[dark] * 20 + [light] * 20] * 10, dtype))


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        *[(ink(0, 255).convert(mode), "png") for mode in ("1", "L", "P", "LA", "RGBA")],
        (ink(0, 255).convert("CMYK"), "jpeg"),
        (ink(0, 255), "gif"),
        (ink(3000, 60_000, np.uint16), "png"),
        (ink(3000, 60_000, np.int32), "tiff"),
        (ink(0.1, 0.9, np.float32), "tiff"),
        (ink((0, 0, 0, 255), (0, 0, 0, 0)), "png"),
        (ink((255, 255, 255, 0), (255, 255, 255, 255)), "png"),
    ],
    ids=lambda value: getattr(value, "mode", value),
)
def test_odd_image_modes_keep_their_contrast(image, kind):
    crop, aspect = decode(encoded(image, kind))
    assert (crop.shape, crop.dtype, aspect) == ((32, 100, 3), np.uint8, 4)
    assert crop[:, :40].max() < 40 and crop[:, 60:].min() > 215


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "tiff"])
def test_exif_orientation_is_applied(kind):
    exif = Image.Exif()
    exif[0x0112] = 6  # stored a quarter turn anticlockwise
    crop, aspect = decode(encoded(ink(0, 255).rotate(90, expand=True), kind, exif=exif))
    assert aspect == 4 and crop[0, 0, 0] < 9 and crop[0, -1, 0] > 246


@pytest.mark.parametrize("size", [(1, 1), (2000, 32), (3000, 1), (1, 3000)])
def test_extreme_sizes_decode(size):
    crop, aspect = decode(encoded(Image.new("RGB", size, (9, 9, 9))))
    assert (crop == 9).all() and aspect == size[0] / size[1]


@pytest.mark.parametrize("kind", ["png", "jpeg", "bmp", "gif", "webp", "tiff"])
@given(place=st.integers(0, 400), damage=st.binary(max_size=4), cut=st.booleans())
def test_damaged_image_is_decoded_or_reported_but_never_raises(kind, place, damage, cut):
    whole = encoded(Image.fromarray(NOISE), kind)
    damaged = whole[:place] + damage + (b"" if cut else whole[place + len(damage) :])
    decoded = decode_all([damaged, whole], ["", ""])
    assert decoded.problems in ({}, {0: "corrupt image"}, {0: "image too large"})
    assert decoded.images[1].any()


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_pillow_mode_keeps_its_contrast(mode):
    start = {"La": "LA", "RGBa": "RGBA", "LAB": "RGB", "HSV": "RGB"}.get(mode, "L")
    crop, _ = decode(ink(0, 255).convert(start).convert(mode))
    assert crop[:, :40].max() < 40 and crop[:, 60:].min() > 215


@pytest.mark.parametrize("level", [0, 255])
def test_palette_ink_on_transparency_stays_legible(level):
    image = ink(0, 1).convert("P")
    image.putpalette([level] * 6)
    crop, _ = decode(encoded(image, transparency=1))
    assert (crop[0, 0, 0], crop[0, -1, 0]) == (level, 255 - level)


def test_every_kind_of_source_gives_the_same_image(tmp_path):
    content, path = encoded(Image.fromarray(NOISE)), tmp_path / "a crop.png"
    path.write_bytes(content)
    for source in (path, str(path), content, io.BytesIO(content), Image.fromarray(NOISE), NOISE):
        np.testing.assert_array_equal(open_image(source), NOISE)
    assert decode_all([path], [""], (48, 160)).images.shape == (1, 48, 160, 3)


@given(
    height=st.integers(1, 50),
    width=st.integers(1, 70),
    mode=st.sampled_from(["RGB", "L", "CMYK"]),
    options=st.fixed_dictionaries(
        {"subsampling": st.integers(0, 2), "progressive": st.booleans(), "quality": st.integers(5, 100)}
    ),
)
def test_quick_jpeg_decoding_gives_pillows_pixels(height, width, mode, options):
    content = encoded(Image.fromarray(NOISE[:height, :width]).convert(mode), "jpeg", **options)
    np.testing.assert_array_equal(open_image(content), Image.open(io.BytesIO(content)).convert("RGB"))


def test_jpeg_cut_short_is_corrupt_without_a_word_on_stderr(capfd):
    content = encoded(Image.fromarray(NOISE), "jpeg")
    assert decode_all([content[:-300]], [""]).problems == {0: "corrupt image"}
    assert not capfd.readouterr().err


@pytest.mark.parametrize("channels", [None, 1, 3, 4])
@pytest.mark.parametrize(
    ("dtype", "full"),
    [("u1", 255), ("u2", 65535), (">u2", 65535), (bool, 1), ("f4", 1), ("f2", 255), ("f8", 255), ("i8", 255)],
)
def test_arrays_of_every_usual_kind_agree(channels, dtype, full):
    grey = np.array([[0, 0, full]] * 2).astype(dtype)
    array = np.dstack([grey, grey, grey, np.full_like(grey, full)][:channels]) if channels else grey
    assert np.asarray(open_image(array[:, ::-1])).tolist() == [[[255] * 3, [0] * 3, [0] * 3]] * 2


def test_floats_are_scaled_and_not_stretched():
    for array in (NOISE // 2 / 255, NOISE // 2 * 1.0):
        np.testing.assert_array_equal(open_image(array), NOISE // 2)


def test_fourth_channel_left_at_zero_hides_nothing():
    np.testing.assert_array_equal(open_image(np.dstack([NOISE, NOISE[..., 0] * 0])), NOISE)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 32, 100)), r"H x W.*\(3, 32, 100\)"),
        (np.zeros((2, 32, 100, 3)), "H x W"),
        (np.zeros((0, 9, 3)), "without pixels"),
        (np.array([[-1.0, 1.0]]), "has -1 to 1"),
        (np.array([[0, 4000]]), "has 0 to 4000"),
        (np.array([[0, np.nan]]), "nan"),
        (np.array([["a"]]), "real numbers"),
        ([[0, 1]], "a list is not"),
        ("absent.png", "absent.png: No such file"),
        (b"", "corrupt image"),
    ],
)
def test_unusable_source_is_refused_with_the_cause(source, message):
    with pytest.raises(StrcrError, match=message) as caught:
        open_image(source)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("size", [(9000, 9000), (10_000, 10_000), (60_000, 60_000), (1, 70_000)])
def test_image_past_the_limit_is_refused_by_its_header(size):
    """The files hold one pixel, so decoding them would find them corrupt instead."""
    png, jpeg = (bytearray(encoded(Image.new("L", (1, 1)), kind)) for kind in ("png", "jpeg"))
    struct.pack_into(">II", png, 16, *size)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 9000, 9000)
    for source in (bytes(png), bytes(jpeg), np.broadcast_to(np.uint8(0), size)):
        with pytest.raises(StrcrError, match=r"too large.*80,000,000 pixels"):
            open_image(source)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_applied_as_pillow_does_and_only_once(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(Image.fromarray(NOISE), exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    np.testing.assert_array_equal(open_image(open_image(content)), expected)


@pytest.mark.parametrize(
    "array",
    [NOISE, np.dstack([NOISE, NOISE[::-1, :, 0]]), NOISE[..., 0] * np.arange(50, dtype="u2")[:, None]],
)
def test_strips_give_the_pixels_of_the_whole(array, monkeypatch):
    content = encoded(Image.fromarray(array))
    whole = open_image(content)
    monkeypatch.setattr(colours, "STRIP_PIXELS", 500)
    np.testing.assert_array_equal(open_image(content), whole)
    np.testing.assert_array_equal(open_image(content, most_pixels=400), whole.reduce(3))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap and /proc are Linux's")
@pytest.mark.parametrize(("spare", "problems"), [(1.5, {}), (0.5, {0: "not enough memory for the image"})])
def test_a_huge_image_needs_little_more_than_its_pixels_and_fails_alone(spare, problems, tmp_path):
    Image.new("RGBA", (6000, 6000), (9, 9, 9, 200)).save(tmp_path / "huge.png", compress_level=1)
    Image.fromarray(NOISE).save(tmp_path / "small.png")
    program = f"""
import pathlib, resource
from strcr.data.crops import decode_all
decode_all(["small.png"], [""])
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + int({spare} * 4 * 6000**2),) * 2)
crops = decode_all(["huge.png", "small.png"], ["", ""])
print(crops.problems, crops.images[1].any())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == f"{problems} True\n"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC must be converted"),
        (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic", "HEIC must be converted"),
        (b'<?xml version="1.0"?>\n<!-- a logo -->\n<svg width="9"/>', "SVG must be converted"),
        (b"<svg/>", "SVG must be converted"),
        (b"<html><svg/></html>", "corrupt image"),
    ],
)
def test_other_formats_are_known_by_their_content(content, reason, tmp_path):
    (tmp_path / "word.jpg").write_bytes(content)
    for source in (content, io.BytesIO(content), tmp_path / "word.jpg"):
        with pytest.raises(StrcrError, match=reason):
            open_image(source)
