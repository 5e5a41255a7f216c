"""Tell what kinds of overlay a scan carries."""

from ovgpu.backend import Array, backend_of
from ovgpu.preprocess.shapes import dilate, erode

OVERLAYS = {
    "calipers": "calipers or text in the field of view",
    "doppler": "Doppler colour",
    "outer_text": "lettering around the field of view",
}
_PATCH = 0.02
"""The side of the smallest patch of Doppler colour, as a share of the picture's height."""
_LETTERING = 200


def find_overlays(
    pixels: Array, fan: Array, clean: Array, valid: Array | None = None
) -> list[Array]:
    """Where each of `OVERLAYS` lies, in planes of one scan."""
    xp = backend_of(pixels).xp
    rows, columns = pixels.shape[1:]
    # Rulers and menus overlap the fan's edge in nearly every scan, and would drown the calipers.
    inner = xp.zeros((rows, columns), bool)
    inner[rows // 10 : rows - rows // 10, columns // 8 : columns - columns // 8] = True
    marks = fan & ~clean & inner
    flow = xp.zeros_like(marks)
    if valid is not None:
        # Flow comes in patches; coloured calipers and letters are strokes.
        radius = max(3, round(_PATCH * rows)) // 2
        flow = dilate(erode(marks & ~valid, radius), radius)
        marks &= ~dilate(flow, 3 * radius + 1)
    return [marks, flow, ~(fan & inner | clean) & (pixels >= _LETTERING)]
