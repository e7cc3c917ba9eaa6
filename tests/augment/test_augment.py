import colorsys

import numpy as np
import pytest
import torch
from PIL import Image
from tiny import pixels

from benchmarks.baseline import PILLOW
from strcr.augment import colour, policies
from strcr.augment.policies import STRONG_COLOUR, STRONG_GEOMETRY, WEAK, augment

BILINEAR = Image.Resampling.BILINEAR

TABLE_1_WEAK = {
    "Brightness": (0.8, 1.2),
    "Contrast": (0.9, 1.1),
    "Saturation": (0.9, 1.1),
    "Hue": (-0.05, 0.05),
}
TABLE_1_COLOUR = {
    "AutoContrast": None,
    "Brightness": (0.1, 1.9),
    "Color": (0.1, 1.9),
    "Contrast": (0.1, 1.9),
    "Equalize": None,
    "Posterize": (4, 7.6),
    "Solarize": (0, 230),
    "SolarizeAdd": (-99, 99),
}
TABLE_1_GEOMETRY = {"Rotate": (10, 14)} | dict.fromkeys(
    ["ShearX", "ShearY", "TranslateX", "TranslateY"], (0.1, 0.18)
)


# In grey levels. Pillow keeps hue in 8 bits, and rounds blends its own way.
TOLERANCE = {"Hue": 10, "Equalize": 0, "Posterize": 0, "Solarize": 0, "SolarizeAdd": 0}


def name_of(operation):
    return operation.name


def as_batch(images):
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2).contiguous()


def apply(operation, images, magnitudes, aspects=None):
    aspects = torch.tensor(aspects or [3.0] * len(images))
    views = operation.apply(as_batch(images).float(), torch.tensor(magnitudes, dtype=torch.float32), aspects)
    return views.permute(0, 2, 3, 1).numpy()


def test_operations_and_ranges_are_those_of_table_1():
    for operations, table in [
        (WEAK, TABLE_1_WEAK),
        (STRONG_COLOUR, TABLE_1_COLOUR),
        (STRONG_GEOMETRY, TABLE_1_GEOMETRY),
    ]:
        assert len(operations) == len(table)
        assert {operation.name: operation.span for operation in operations} == table


@pytest.mark.parametrize("operation", [*WEAK, *STRONG_COLOUR], ids=name_of)
def test_colour_operation_matches_pillow(operation):
    noise = np.random.default_rng(0).integers(0, 256, (32, 100, 3), np.uint8)
    nearly_flat = np.full_like(noise, 200)
    nearly_flat[0, :5] = 10
    kinds = [
        noise,
        noise // 4 + 90,
        noise[:, :, [0, 0, 0]],
        noise // 128 * 255,
        noise * 0,
        nearly_flat,
        *pixels(2),
    ]
    magnitudes = np.tile(np.linspace(*(operation.span or (0, 0)), 6), len(kinds)).tolist()
    images = [image for image in kinds for _ in range(6)]
    for image, magnitude, view in zip(images, magnitudes, apply(operation, images, magnitudes), strict=True):
        expected = np.asarray(PILLOW[operation.name](Image.fromarray(image), magnitude))
        # We truncate a blend, and Pillow 13 rounds it: one level. A grey of exactly n + 0.5, which we round
        # to even and Pillow rounds up, can add another.
        is_tie = (image @ [299, 587, 114] % 1000 == 500) & (operation.function is colour.saturation)
        assert (np.abs(view - expected) <= TOLERANCE.get(operation.name, 1) + is_tie[..., None]).all()


@pytest.mark.parametrize("turn", [-0.05, 0, 0.02, 0.5])
def test_hue_matches_exact_hsv(turn):
    image = np.random.default_rng(0).integers(0, 256, (10, 30, 3), np.uint8)
    image[0] = image[0] // 128 * 255  # ties between channels
    hsv = (colorsys.rgb_to_hsv(*pixel) for pixel in image.reshape(-1, 3).astype(float))
    expected = [colorsys.hsv_to_rgb((hue + turn) % 1, *rest) for hue, *rest in hsv]
    hue = next(operation for operation in WEAK if operation.name == "Hue")
    np.testing.assert_allclose(apply(hue, [image], [turn]).reshape(-1, 3), expected, atol=0.51)


@pytest.mark.parametrize("operation", STRONG_GEOMETRY, ids=name_of)
def test_geometry_matches_pillow_on_the_crop_before_resizing(operation):
    low, high = operation.span
    cases = [
        (size, magnitude)
        for size in [(400, 128), (200, 200), (900, 128), (200, 400)]
        for magnitude in (low, -high)
    ]
    originals = []
    for (width, height), _ in cases:
        y, x = np.mgrid[: 1 : height * 1j, : 1 : width * 1j]  # red and green tell where a pixel came from
        originals.append(Image.fromarray((np.stack([x, y, x * 0 + 1], 2) * 255).round().astype(np.uint8)))
    views = apply(
        operation,
        [np.asarray(image.resize((100, 32), BILINEAR)) for image in originals],
        [magnitude for _, magnitude in cases],
        [width / height for (width, height), _ in cases],
    )
    for original, (_, magnitude), view in zip(originals, cases, views, strict=True):
        expected = np.asarray(PILLOW[operation.name](original, magnitude).resize((100, 32), BILINEAR))
        covered, uncovered = expected[:, :, 2] == 255, expected[:, :, 2] == 0
        assert covered.mean() > 0.25
        assert np.abs(view - expected)[covered].mean() < 0.6
        assert np.abs(view - expected).mean() < 1.5
        assert view[uncovered].sum() <= uncovered.sum()  # black


def record(monkeypatch, policy, count):
    """For each crop, the operations that it met and their magnitudes."""
    met = [[] for _ in range(count)]

    def note(operation, views, magnitudes, aspects):
        numbers = (views[:, 0, 0, 0] * 256 + views[:, 1, 0, 0]).long().tolist()
        assert aspects.tolist() == [number + 1 for number in numbers]
        for number, magnitude in zip(numbers, magnitudes.tolist(), strict=True):
            met[number].append((operation.name, magnitude))
        return views

    monkeypatch.setattr(policies.Operation, "apply", note)
    numbered = torch.tensor([[*divmod(number, 256), 0] for number in range(count)], dtype=torch.uint8)
    augment(policy, numbered[:, :, None, None], torch.arange(count) + 1.0, np.random.default_rng(0))
    return met


def assert_uniform(values, low, high):
    assert low - 1e-5 <= min(values) and max(values) <= high + 1e-5
    quartiles = (np.quantile(values, [0, 0.25, 0.5, 0.75, 1]) - low) / (high - low)
    assert quartiles == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.04)


def test_weak_gives_each_crop_all_four_jitters_with_its_own_magnitudes(monkeypatch):
    met = record(monkeypatch, "weak", 4000)
    assert all(sorted(name for name, _ in crop) == sorted(TABLE_1_WEAK) for crop in met)
    drawn = [[dict(crop)[name] for crop in met] for name in TABLE_1_WEAK]
    for magnitudes, span in zip(drawn, TABLE_1_WEAK.values(), strict=True):
        assert_uniform(magnitudes, *span)
    assert np.corrcoef(drawn) == pytest.approx(np.eye(4), abs=0.06)


def test_strong_draws_two_geometry_then_two_colour_operations_each_applied_half_the_time(monkeypatch):
    count = 20_000
    met = record(monkeypatch, "strong", count)
    is_colour = [[name in TABLE_1_COLOUR for name, _ in crop] for crop in met]
    assert all(crop == sorted(crop) for crop in is_colour)
    joint = np.zeros((3, 3))
    for crop in is_colour:
        joint[crop.count(False), crop.count(True)] += 1 / count
    assert joint == pytest.approx(np.outer([0.25, 0.5, 0.25], [0.25, 0.5, 0.25]), abs=0.01)
    for table in (TABLE_1_GEOMETRY, TABLE_1_COLOUR):
        for name, span in table.items():
            drawn = [[magnitude for found, magnitude in crop if found == name] for crop in met]
            magnitudes = np.concatenate(drawn)
            assert len(magnitudes) / count == pytest.approx(1 / len(table), rel=0.08)
            twice = sum(len(crop) == 2 for crop in drawn)  # with replacement
            assert twice / count == pytest.approx((0.5 / len(table)) ** 2, rel=0.4)
            if table is TABLE_1_GEOMETRY:
                assert (magnitudes < 0).mean() == pytest.approx(0.5, abs=0.03)
                magnitudes = np.abs(magnitudes)
            if span:
                assert_uniform(magnitudes, *span)


@pytest.mark.parametrize("policy", ["weak", "strong"])
def test_views_are_seeded_whole_levels_that_differ_between_copies_of_a_crop(policy):
    batch = as_batch([pixels(1)[0]] * 40)
    first, again, other = (
        augment(policy, batch, torch.full((40,), 3.0), np.random.default_rng(seed)) for seed in (0, 0, 1)
    )
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(first, first.round().clamp(0, 255))
    assert len({view.numpy().tobytes() for view in first}) > 30
    assert torch.equal(batch, as_batch([pixels(1)[0]] * 40))


def test_no_augmentation_changes_nothing():
    batch = as_batch(pixels(3))
    assert torch.equal(augment("none", batch, torch.ones(3), np.random.default_rng(0)), batch.float())
