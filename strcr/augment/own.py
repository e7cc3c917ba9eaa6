"""A user's own augmentation, such as a torchvision transform. It is called once for each crop."""

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor
from torch.nn import functional

from strcr.errors import StrcrError
from strcr.own_code import code_of
from strcr.seeding import next_seed, seeded


@torch.no_grad()
def transformed(label: str, crops: Tensor, random: Generator) -> Tensor:
    """From uint8 crops [N, 3, H, W] to the same, on the CPU."""
    transform = code_of("augmentation", label)
    if isinstance(transform, type):
        raise StrcrError(f"Give the augmentation itself, as in {transform.__name__}(), and not its class.")
    with seeded(next_seed(random)):
        copies = crops.to("cpu", copy=True, memory_format=torch.contiguous_format)  # it may work in place
        return torch.stack([_as_crop(transform(crop), crops.shape[2:], label) for crop in copies])


def _as_crop(view: object, size: torch.Size, label: str) -> Tensor:
    if isinstance(view, Image.Image):
        view = torch.from_numpy(np.array(view.convert("RGB"))).permute(2, 0, 1)
    if not (isinstance(view, Tensor) and view.ndim == 3 and len(view) in (1, 3)):
        given = f"shape {list(view.shape)}" if isinstance(view, Tensor) else f"a {type(view).__name__}"
        raise StrcrError(
            f"The augmentation {label} gave {given}. It must give one Pillow image, or a tensor of shape "
            "[3, height, width]."
        )
    pixels = view.as_subclass(Tensor).float() * (255 if view.is_floating_point() else 1)
    if view.is_floating_point() and not -255 <= pixels.mean() <= 2 * 255:  # noise may overshoot a little
        raise StrcrError(f"The augmentation {label} must give uint8 pixels, or floats from 0 to 1.")
    if pixels.shape[1:] != size:
        pixels = functional.interpolate(pixels[None], size, mode="bilinear", antialias=True)[0]
    return pixels.round().clamp(0, 255).to(torch.uint8).expand(3, -1, -1)
