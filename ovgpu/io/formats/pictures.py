"""PNG, JPEG, BMP, TIFF, GIF and WebP, through Pillow."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin

from ovgpu.errors import OvgpuError
from ovgpu.io import limits
from ovgpu.io.files import reading
from ovgpu.io.formats.containers import gif_is_truncated
from ovgpu.io.formats.scanfile import FOUR_D, ScanFile
from ovgpu.io.geometry import MM_PER_UNIT, UNKNOWN, turn, unplaced
from ovgpu.io.values import parse_spacing
from ovgpu.scan import Kind, Spacing

_SPACING_KEY = "ovgpu spacing_mm"
_TAG = ExifTags.Base
_AS_STORED = ("L", "I", "F", "RGB", "RGBA", "I;16", "I;16B", "I;16L")


def open_file(path: Path) -> ScanFile:
    with _open(path) as picture:
        limits.check_size((1, picture.height, picture.width))
        if picture.format == "GIF" and gif_is_truncated(path):
            raise EOFError
        pages = _pages(picture)
        tiff = picture.format == "TIFF"
        spacing, stack = _tiff_layout(picture, len(pages)) if tiff else _layout(picture)
        orientation = _orientation(picture)
        rows, columns = picture.size if orientation >= 5 else picture.size[::-1]
        bits = 16 if picture.mode.startswith("I;16") else None
        palette = _palette(picture) if picture.mode == "P" and len(pages) == 1 else None
        lossy = picture.format in ("JPEG", "MPO") or picture.info.get("compression") == "jpeg"

    def chunks() -> Iterator[NDArray[Any]]:
        with _open(path) as picture:
            for page in pages:
                picture.seek(page)
                yield turn(_values(picture, palette is not None)[None], orientation)

    geometry = unplaced(spacing)
    geometry = replace(geometry, placement=replace(geometry.placement, orientation=orientation))
    return ScanFile(
        (len(pages), rows, columns), chunks, geometry, stack, bits, palette, lossy=lossy
    )


def is_two_toned(path: Path) -> bool:
    """Whether a picture has exactly two colours, as a mask does and no scan."""
    with suppress(OvgpuError), reading(path), _open(path) as picture:
        return len(picture.getcolors(2) or ()) == 2
    return False


def encode_png(
    pixels: NDArray[Any], *, spacing_mm: Spacing = UNKNOWN, orientation: int = 1
) -> bytes:
    """A PNG of one plane. PNG's own resolution is a printer's, so the spacing goes in as text."""
    text, exif, content = PngImagePlugin.PngInfo(), Image.Exif(), io.BytesIO()
    if all(spacing_mm[1:]):
        text.add_text(_SPACING_KEY, f"{spacing_mm[1]} x {spacing_mm[2]}")
    if orientation != 1:
        exif[_TAG.Orientation] = orientation
    picture = Image.fromarray(np.ascontiguousarray(pixels[0]))
    picture.save(content, "PNG", pnginfo=text, exif=exif or None, compress_level=1)
    return content.getvalue()


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    # Given a name, Pillow maps an uncompressed TIFF, and then scrambles one that is turned.
    try:
        with path.open("rb") as file, Image.open(file) as picture:
            yield picture
    except Image.DecompressionBombError:
        raise OvgpuError(
            f"its header claims more than the limit of {limits.PLANE_PIXELS:,} pixels a plane. "
            "If the file is not damaged, crop it."
        ) from None
    except Image.UnidentifiedImageError:
        raise OvgpuError(
            "the picture is damaged or truncated, or its values are 64 bits wide. "
            "Save it again with 8 or 16 bits."
        ) from None


def _pages(picture: Any) -> list[int]:
    """The frames that are planes of the scan, which previews and thumbnails are not."""
    count = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
    limits.check_size((count, 1, 1))
    if picture.format != "TIFF":
        return list(range(count))
    sizes = {}
    for page in range(count):
        picture.seek(page)
        if count == 1 or not picture.tag_v2.get(_TAG.NewSubfileType, 0) & 1:
            sizes[page] = picture.size
    if len(set(sizes.values())) > 1:
        raise OvgpuError("its pages differ in size, so they are no volume. Save one scan a file.")
    picture.seek(min(sizes))
    return list(sizes)


def _orientation(picture: Any) -> int:
    # Pillow turns a TIFF itself, and would decode a whole PNG to look for a tag at its end.
    tagged = picture.format != "TIFF" and "exif" in picture.info
    orientation = picture.getexif().get(_TAG.Orientation, 1) if tagged else 1
    return orientation if orientation in range(1, 9) else 1


def _palette(picture: Any) -> NDArray[np.uint8]:
    picture.apply_transparency()
    return np.array(picture.getpalette("RGBA"), np.uint8).reshape(-1, 4)


def _values(picture: Any, indices: bool) -> NDArray[Any]:
    if not indices and picture.mode not in _AS_STORED:
        picture = picture.convert("L" if picture.mode == "1" else "RGBA")
    return np.asarray(picture)


def _layout(picture: Any) -> tuple[Spacing, Kind]:
    return parse_spacing(picture.info.get(_SPACING_KEY)) or UNKNOWN, "cine"


def _tiff_layout(picture: Any, pages: int) -> tuple[list[float | None], Kind]:
    """Scale and kind from ImageJ's or OME's description. Dots per inch alone are a printer's."""
    description = str(picture.tag_v2.get(_TAG.ImageDescription, ""))
    fields = dict(re.findall(r'(\w+)="?([^"\n]*)', description))
    steps: list[float | None] = [None, None, None]
    depth, times, channels = pages, 1, 1
    if "ImageJ" in fields:
        depth, times, channels = (int(fields.get(k, 1)) for k in ("slices", "frames", "channels"))
        dots = [float(picture.tag_v2.get(tag, 0)) for tag in (_TAG.YResolution, _TAG.XResolution)]
        lengths = [float(fields.get("spacing", 0)), *(count and 1 / count for count in dots)]
        units = [fields.get(k, fields.get("unit", "")) for k in ("zunit", "yunit", "unit")]
        steps = [n * MM_PER_UNIT.get(u.lower(), 0) for n, u in zip(lengths, units, strict=True)]
        if int(fields.get("images", pages)) > pages:
            raise EOFError
    elif "SizeX" in fields:
        depth, times = int(fields["SizeZ"]), int(fields["SizeT"])
        channels = pages // (depth * times)
        # Pillow reads the description as Latin-1, and OME's is UTF-8.
        units = [fields.get(f"PhysicalSize{a}Unit", "um").replace("\u00c2", "") for a in "ZYX"]
        lengths = [float(fields.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX"]
        steps = [n * MM_PER_UNIT.get(u, 0) for n, u in zip(lengths, units, strict=True)]
    if depth > 1 and times > 1:
        raise OvgpuError(FOUR_D)
    if channels > 1:
        raise OvgpuError("its pages are channels, not planes. Save the B-mode channel alone.")
    return steps, "cine" if times > 1 else "volume"
