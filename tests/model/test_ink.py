import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import TINY, crops
from torch.testing import assert_close

from strcr import StrcrError
from strcr.model.trba import TRBA
from strcr.model.trba.ink import CONSTANTS, light_on_dark

SIZE = (32, 100)
INK = TINY.replace(normalisation="ink", rectifier_start="ink", rectifier_width=0)


def strokes(shift=0.0, slope=0.0, bend=0.0):
    """Upright strokes of 1 on 0, along a parabola."""
    y, x = torch.meshgrid(*((torch.arange(n) * 2 + 1) / n - 1 for n in SIZE), indexing="ij")
    on_band = (y - shift - slope * x - bend * x**2).abs() < 0.35
    return (on_band & (torch.arange(100) % 8 < 3)).float().expand(1, 3, -1, -1)


@given(st.integers(0, 255), st.integers(0, 255))
def test_any_ink_on_any_ground_comes_out_light_on_dark(ink, ground):
    mask = strokes()
    image = light_on_dark(ground + (ink - ground) * mask, CONSTANTS)
    assert image.isfinite().all() and abs(image.mean()) < 1e-3
    if abs(ink - ground) > 40:
        assert image[mask == 1].min() > 1.8 and image[mask == 0].max() < 0


@given(st.floats(-0.15, 0.15), st.floats(-0.3, 0.3), st.floats(-0.3, 0.3))
def test_control_points_follow_the_ink(shift, slope, bend):
    model = TRBA(INK.architecture)
    top, bottom = model.rectifier.control_points(model.normalise(200 * strokes(shift, slope, bend)))[0].chunk(
        2
    )
    x = np.linspace(-1, 1, 10)
    np.testing.assert_allclose(top[:, 0], x, atol=1e-6)
    damped = 0.06 + 0.35 * (abs(slope) + abs(bend))
    np.testing.assert_allclose((top + bottom)[:, 1] / 2, shift + slope * x + bend * x**2, atol=damped)
    assert ((bottom - top)[:, 1] > 0.7).all() and ((bottom - top)[:, 1] < 1.4).all()


def test_learnt_offsets_start_at_nothing_and_a_blank_crop_is_finite():
    images = light_on_dark(torch.cat([crops(2), crops(1) * 0]), CONSTANTS)
    fixed, learning = (TRBA(INK.replace(rectifier_width=width).architecture).rectifier for width in (0, 2))
    assert_close(learning(images), fixed(images))
    assert fixed(images).isfinite().all()


def test_ink_rectifier_needs_ink_normalisation():
    with pytest.raises(StrcrError, match="needs normalisation=ink"):
        INK.replace(normalisation="paper")
