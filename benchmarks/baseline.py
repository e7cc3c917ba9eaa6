"""The yardstick: our model in eager fp32 with plain layers, and augmentation by Pillow, a crop at a time."""

import io
import random

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageOps
from torch import Tensor, nn

from strcr.augment.policies import STRONG_COLOUR, STRONG_GEOMETRY, WEAK, Operation
from strcr.config import HEIGHT, WIDTH, Config
from strcr.consistency.objective import objective
from strcr.consistency.online import Views
from strcr.consistency.target import TargetModel
from strcr.model.trba import TRBA


def _affine(image: Image.Image, *matrix: float) -> Image.Image:
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def _hue(image: Image.Image, turn: float) -> Image.Image:
    hue, *rest = image.convert("HSV").split()
    turned = Image.fromarray(np.asarray(hue) + np.uint8(round(255 * turn) % 256))
    return Image.merge("HSV", [turned, *rest]).convert("RGB")


def _solarize_add(image: Image.Image, addition: float) -> Image.Image:
    shifted = (np.asarray(image, np.int16) + int(addition)).clip(0, 255).astype(np.uint8)
    return ImageOps.solarize(Image.fromarray(shifted), 128)


PILLOW = {
    "Brightness": lambda image, factor: ImageEnhance.Brightness(image).enhance(factor),
    "Contrast": lambda image, factor: ImageEnhance.Contrast(image).enhance(factor),
    "Saturation": lambda image, factor: ImageEnhance.Color(image).enhance(factor),
    "Color": lambda image, factor: ImageEnhance.Color(image).enhance(factor),
    "Hue": _hue,
    "AutoContrast": lambda image, _: ImageOps.autocontrast(image),
    "Equalize": lambda image, _: ImageOps.equalize(image),
    "Posterize": lambda image, bits: ImageOps.posterize(image, int(bits)),
    "Solarize": lambda image, amount: ImageOps.solarize(image, 256 - int(amount)),
    "SolarizeAdd": _solarize_add,
    "Rotate": lambda image, degrees: image.rotate(degrees, Image.Resampling.BILINEAR),
    "ShearX": lambda image, slope: _affine(image, 1, slope, 0, 0, 1, 0),
    "ShearY": lambda image, slope: _affine(image, 1, 0, 0, slope, 1, 0),
    "TranslateX": lambda image, share: _affine(image, 1, 0, share * image.width, 0, 1, 0),
    "TranslateY": lambda image, share: _affine(image, 1, 0, 0, 0, 1, share * image.height),
}


def views(policy: str, images: list[Image.Image]) -> Tensor:
    def view(image: Image.Image) -> Tensor:
        operations: list[Operation] = list(WEAK) if policy == "weak" else []
        if policy == "strong":
            drawn = random.choices(STRONG_GEOMETRY, k=2) + random.choices(STRONG_COLOUR, k=2)
            operations = [operation for operation in drawn if random.random() < 0.5]
        for operation in operations:
            sign = random.choice((1, -1)) if operation.is_geometry else 1
            image = PILLOW[operation.name](image, sign * random.uniform(*operation.span or (0, 0)))
        pixels = np.array(image.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
        return torch.from_numpy(pixels).permute(2, 0, 1).float()

    return torch.stack(list(map(view, images)))


def opened(encoded: list[bytes]) -> list[Image.Image]:
    return [Image.open(io.BytesIO(data)).convert("RGB") for data in encoded]


class Plain:
    def __init__(self, config: Config, device: torch.device) -> None:
        self.config, self.device = config, device
        self.model = TRBA(config.architecture).to(device)
        self.target = TargetModel(self.model, config.ema_decay)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-5)

    def step(self, images: list[Image.Image], labels: list[str]) -> None:
        config, device = self.config, self.device
        labeled, unlabeled = images[: config.labeled_batch], images[: config.unlabeled_batch]
        given = Views(
            views(config.labeled_augment, labeled),
            torch.from_numpy(self.model.charset.encode(labels[: len(labeled)])).long(),
            views(config.target_augment, unlabeled),
            views(config.online_augment, unlabeled),
        )
        given = Views(*(part.to(device) for part in given))
        objective(self.model, self.target, given, config)["loss"].backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), config.clip_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.target.update()

    def read(self, images: list[Image.Image]) -> list[str]:
        reading = self.target.read(views("none", images).to(self.device))
        return self.model.charset.decode(reading.tokens.tolist())
