"""How a picture becomes a network's input, for training and prediction alike."""

from evo_shared.architecture import Shape


def input_rule(shape: Shape) -> str:
    """The preprocessing in words, for whoever deploys a model without evofarm."""
    mode = "L" if shape.channels == 1 else "RGB"
    return (
        "Turn the picture upright by its EXIF orientation. Of 16-bit pixels keep the high byte. "
        "Lay transparent pictures over white. "
        f"Convert to Pillow's mode {mode}, then stretch to {shape.width} wide and "
        f"{shape.height} high with Pillow's Image.resize and Resampling.BILINEAR. "
        f"The input is uint8 in 0..255, of shape (batch, {shape.height}, {shape.width}, "
        f"{shape.channels})."
    )
