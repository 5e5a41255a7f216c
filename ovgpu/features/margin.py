"""Echoes in and around a lesion in 2D or 3D: rings, the border, and what lies behind.

Zones are soft weights, never thresholds, so rounding cannot move a cell from one to another.
"""

from ovgpu.backend import Array, backend_of
from ovgpu.features.patches import (
    FIELD,
    Patches,
    blur,
    dot,
    each,
    fourth_power,
    norm,
    slopes,
    total,
)
from ovgpu.features.statistics import ratio
from ovgpu.kernels.fields import weighted_moments

_DARK = 10  # grey values added before a ratio, since fluid is near zero


def margin_features(patches: Patches) -> dict[str, Array]:
    grey, usable = patches.grey, patches.usable
    xp = backend_of(grey).xp
    features, means = {}, {}
    for name, zone in _zones(patches).items():
        means[name], deviation = weighted_moments(grey, zone * usable)
        features[f"{name}_mean"], features[f"{name}_sd"] = means[name], deviation
    for first, second in (
        ("core", "rim"),
        ("rim", "wall"),
        ("wall", "ring"),
        ("core", "ring"),
        ("upper", "lower"),
        ("behind", "beside"),
        ("behind", "front"),
        ("behind", "lower"),
    ):
        quotient = (means[first] + _DARK) / (means[second] + _DARK)
        features[f"{first}_to_{second}"] = xp.log(quotient)

    inward = slopes(patches.near)
    edge = norm(inward)
    length = edge + 1e-9
    border = edge * edge * patches.trusted
    axial = border * (inward[-2] / length) ** 2
    lateral, interior = border - axial, patches.interior * patches.trusted
    level = (means["rim"] + means["wall"]) / 2 + _DARK
    for name, share in (("fine", 0.012), ("coarse", 0.04)):
        gradient = slopes(blur(patches.filled, share))
        steepness = norm(gradient)
        across = -dot(gradient, inward) / length
        sharpness, unevenness = weighted_moments(across, border)
        structure, patchiness = weighted_moments(steepness, interior)
        features |= {
            f"sharpness_{name}": sharpness / level,
            f"sharpness_sd_{name}": unevenness / level,
            f"sharpness_axial_{name}": weighted_moments(across, axial)[0] / level,
            f"sharpness_lateral_{name}": weighted_moments(across, lateral)[0] / level,
            f"alignment_{name}": ratio(
                total(xp.abs(across) * border), total((steepness + 1e-3) * border)
            ),
            f"structure_{name}": structure,
            f"structure_sd_{name}": patchiness,
            f"layering_{name}": ratio(
                total(xp.abs(gradient[-2]) * interior), total((steepness + 1e-3) * interior)
            ),
        }

    relative = xp.log((grey + _DARK) / each(means["ring"] + _DARK, grey))
    echoes = patches.inside * usable
    for name, step in (("anechoic", -1.2), ("hypoechoic", -0.5), ("isoechoic", 0), ("bright", 0.4)):
        above = xp.clip(0.5 + 4 * (relative - step), 0, 1)
        features[f"above_{name}"] = ratio(total(above * echoes), total(echoes))
    return {f"margin_{name}": value for name, value in features.items()}


def _zones(patches: Patches) -> dict[str, Array]:
    inside, near, far = patches.inside, patches.near, patches.far
    xp = backend_of(inside).xp
    outside = 1 - inside
    passed = inside.cumsum(-2)  # the beam runs down the rows
    chord = passed[..., -1:, :]
    thick = xp.minimum(chord / (0.25 * inside.shape[-1] / FIELD), 1)
    depth = passed / (chord + 1e-9)
    behind = outside * (1 - near) * thick * depth
    rows_behind = behind.sum(-1, keepdims=True) / inside.shape[-1]
    return {
        "core": inside * fourth_power(far),
        "rim": inside * (1 - near),
        "wall": outside * near,
        "ring": patches.ring,
        "upper": inside * (1 - depth) ** 2,
        "lower": inside * depth**2,
        "front": outside * far * thick * (1 - depth),
        "behind": behind,
        "beside": outside * (1 - thick) * rows_behind,
    }
