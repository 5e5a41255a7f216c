"""The ways in which one scan comes to be stored twice. Pixels are (plane, row, column)."""

import cv2
import numpy as np

from ovgpu import Scan


def as_scan(pixels):
    return Scan(pixels, "image" if len(pixels) == 1 else "volume")


def axes_of(pixels):
    return [1, 2] if len(pixels) == 1 else [0, 1, 2]


def cropped(pixels, random, least, most):
    """Each side loses its own share, between ``least`` and ``most``."""
    box = [slice(None)] * 3
    for axis in axes_of(pixels):
        before, after = np.rint(random.uniform(least, most, 2) * pixels.shape[axis]).astype(int)
        box[axis] = slice(before, pixels.shape[axis] - after)
    return pixels[tuple(box)]


def reoriented(pixels, random):
    axes = axes_of(pixels)
    turned = np.moveaxis(pixels, axes, random.permutation(axes))
    return np.flip(turned, [axis for axis in axes if random.random() < 0.5])


def padded(pixels, random, value=0):
    widths = random.integers(4, 60, (3, 2))
    widths[0] *= len(pixels) > 1
    return np.pad(pixels, widths, constant_values=value)


def gained(pixels, gain):
    return np.rint(pixels * np.float32(gain)).clip(0, 255).astype(np.uint8)


def on_a_screen(pixels, _):
    """Beside a banner and a menu that are the same for every scan."""
    _, rows, columns = pixels.shape
    screen = np.zeros((rows * 3 // 2, columns * 5 // 2), np.uint8)
    screen[: rows // 8] = 70
    for line, y in enumerate(range(rows // 12, len(screen), rows // 12)):
        cv2.putText(screen, f"Gain {7 * line} dB  MI 0.{line}", (4, y), 0, columns / 500, 255, 2)
    screens = np.repeat(screen[None], len(pixels), axis=0)
    screens[:, rows // 4 : rows // 4 + rows, columns : 2 * columns] = pixels
    return screens


def resaved(pixels, _):
    """Smaller, and as JPEG."""

    def one(plane):
        small = cv2.resize(plane, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
        return cv2.imdecode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], 0)

    return np.stack([one(np.ascontiguousarray(plane)) for plane in pixels])


def all_at_once(pixels, random):
    pixels = gained(resaved(cropped(pixels, random, 0.02, 0.08), random), 0.7)
    return padded(reoriented(pixels, random), random)


ALTERATIONS = {
    "cropped by 4% a side": lambda pixels, random: cropped(pixels, random, 0.04, 0.04),
    "cropped by 0 to 15% a side": lambda pixels, random: cropped(pixels, random, 0, 0.15),
    "cropped by 15% a side": lambda pixels, random: cropped(pixels, random, 0.15, 0.15),
    "mirrored": lambda pixels, _: pixels[:, :, ::-1],
    "reoriented": reoriented,
    "padded with black": padded,
    "padded with white": lambda pixels, random: padded(pixels, random, 255),
    "on a screen with text": on_a_screen,
    "gain of 0.6": lambda pixels, _: gained(pixels, 0.6),
    "gain of 1.4": lambda pixels, _: gained(pixels, 1.4),
    "resized and JPEG": resaved,
    "all at once": all_at_once,
}
