"""Write arrays as image files, cleanly or with the mess that real folders have."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

FASHION = Path("/usr/share/datasets/fashion-mnist")  # apt-get install dataset-fashion-mnist


def _turned(orientation: int, turn: Image.Transpose, **options: object) -> Callable[..., None]:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return lambda image, file: image.transpose(turn).save(file, exif=exif, **options)


def _palette(image: Image.Image, file: Path) -> None:
    reversed_greys = Image.fromarray(255 - np.asarray(image))
    reversed_greys.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    reversed_greys.save(file)


def _deep(image: Image.Image, file: Path) -> None:
    Image.fromarray(np.asarray(image).astype(np.uint16) * 257).save(file)


def _ink(image: Image.Image, file: Path) -> None:
    """Black, and as transparent as the picture is bright."""
    alpha = Image.fromarray(255 - np.asarray(image))
    Image.merge("LA", (Image.new("L", image.size), alpha)).save(file)


# Each way to save a grey picture, with its extension. All but JPEG keep every pixel.
LOSSLESS: list[tuple[str, Callable[..., None]]] = [
    (".png", lambda image, file: image.save(file)),
    (".PNG", lambda image, file: image.convert("RGB").save(file)),
    (".png", lambda image, file: image.convert("RGBA").save(file)),
    (".png", _ink),
    (".png", _palette),
    (".gif", _palette),
    (".png", _deep),
    (".tif", _deep),
    (".TIFF", lambda image, file: image.convert("CMYK").save(file)),
    (".bmp", lambda image, file: image.save(file)),
    (".webp", lambda image, file: image.save(file, lossless=True)),
    (".jpg", lambda image, file: image.save(file, "PNG")),
    (".png", _turned(6, Image.Transpose.ROTATE_90)),
    (".tif", _turned(8, Image.Transpose.ROTATE_270)),
    (".png", _turned(2, Image.Transpose.FLIP_LEFT_RIGHT)),
]
_JPEG: list[tuple[str, Callable[..., None]]] = [
    (".jpg", lambda image, file: image.save(file, quality=90)),
    (".JPG", lambda image, file: image.convert("RGB").save(file, progressive=True)),
    (".jpeg", lambda image, file: image.convert("CMYK").save(file)),
    (".JPEG", _turned(6, Image.Transpose.ROTATE_90)),
]


def write_clean(root: Path, images: Sequence[np.ndarray], labels: Sequence[object]) -> None:
    """A folder of PNG files for each label."""
    for number, (pixels, label) in enumerate(zip(images, labels, strict=True)):
        (root / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.squeeze()).save(root / str(label) / f"{number:06}.png")


def write_messy(root: Path, images: np.ndarray, labels: Sequence[object]) -> list[np.ndarray]:
    """Grey images in every mode, among litter. Returns the pixels that the files really hold."""
    ways, held = LOSSLESS + _JPEG, []
    for number, (pixels, label) in enumerate(zip(images, labels, strict=True)):
        suffix, save = way = ways[number % len(ways)]
        folder = root / str(label) / ("été 2024" if number % 3 else "")
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / f"Fotó {len(images) - number} (copy){suffix}"
        save(Image.fromarray(pixels.squeeze()), file)
        if way in _JPEG:
            with Image.open(file) as jpeg:
                pixels = np.rot90(np.asarray(jpeg.convert("L")), -1 if jpeg.getexif() else 0)
        held.append(pixels.squeeze())
    stray = io.BytesIO()
    Image.new("RGB", (5, 5), "red").save(stray, "PNG")
    for folder in root, root / str(labels[0]):
        for litter in ".DS_Store", "Thumbs.db", "._a.png", "__MACOSX/a.png":
            (folder / litter).parent.mkdir(exist_ok=True)
            (folder / litter).write_bytes(b"\0\5\26\7")
        (folder / ".ipynb_checkpoints").mkdir()
        (folder / ".ipynb_checkpoints/a-checkpoint.png").write_bytes(stray.getvalue())
    return held


def coloured(images: np.ndarray) -> np.ndarray:
    """Grey 28x28 pictures as tinted ones of 24x28, each channel unlike the others."""
    grey = images[:, 2:26, :, 0]
    return np.stack([grey, 255 - grey, grey // 2 + np.arange(28, dtype=np.uint8)], axis=-1)
