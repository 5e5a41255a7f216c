"""A methods paragraph, written from the settings that an evaluation really had."""

from collections.abc import Iterable, Iterator
from typing import Any

Table = dict[str, Any]

_SEGMENTERS = {
    "cascade": "a cascade of boosted trees that classifies every pixel",
    "viola-jones": "a pixel-wise AdaBoost cascade of Haar features",
    "otsu": "Otsu's threshold",
    "unet": "a U-Net",
    "onnx": "a supplied neural network",
}
_REGIONS = {"given": "the given mask", "field_of_view": "the whole field of view"}
_FAMILIES = {
    "texture": "IBSI texture features at {levels} grey levels",
    "lbp": "local binary patterns",
    "gabor": "Gabor magnitudes at {orientations} orientations",
    "fourier": "the ellipse of the power spectrum",
    "shape": "the shape of the outline",
    "margin": "the echoes around the margin",
    "structure": "structure from Gaussian derivatives",
    "context": "the lesion's context in the field of view",
}
_POINTS = {
    "balanced": "to balance sensitivity and specificity",
    "likeliest": "at the likeliest class",
    "sensitivity": "for a sensitivity of {target:.0%}",
    "specificity": "for a specificity of {target:.0%}",
}


def methods(metrics: Table, versions: Table) -> str:
    workflow, flow = metrics["settings"]["workflow"], metrics["flow"]
    sentences = [
        f"{flow['cases']} scans of {flow['patients']} patients were analysed with ovgpu "
        f"{versions['ovgpu']}, workflow {workflow['name']}",
        *_regions(flow["regions"], workflow),
    ]
    if "accuracy" in metrics:
        sentences += [*_features(workflow), *_learning(workflow["learn"], metrics)]
    sentences += _validation(metrics)
    return " ".join(f"{sentence}." for sentence in sentences)


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _regions(regions: Table, workflow: Table) -> Iterator[str]:
    segmenter, names = workflow["segmenter"], dict(_REGIONS)
    if segmenter:
        names["automatic"] = f"outlined by {_SEGMENTERS[segmenter['kind']]}"
        if steps := segmenter.get("contour_iterations"):
            names["automatic"] += f" and {steps} steps of an active contour"
    if regions and workflow["features"]:
        yield "The region was " + _listed(f"{names[r]} in {n} scans" for r, n in regions.items())


def _features(workflow: Table) -> Iterator[str]:
    features = workflow["features"]
    if not features:
        yield "Each annotated follicle was described by statistics of its Gabor magnitudes"
        return
    # A family without settings is an empty table.
    tables = {name: table for name, table in features.items() if isinstance(table, dict)}
    used = (_FAMILIES.get(name, name).format(**table) for name, table in tables.items())
    yield f"Planes were described by {_listed(used)}"
    details = {
        "wiener": "They were first Wiener-filtered in a window of {} pixels",
        "resize": "Texture was taken after resampling the field of view to {} pixels square",
        "spacing_mm": "Texture was taken after resampling to {} mm",
        "middle_planes": "Only the middle {} planes of a scan were used",
        "most_planes": "At most {} planes of a scan were used, weighted by the region's area",
    }
    yield from (text.format(features[name]) for name, text in details.items() if features[name])


def _learning(learn: Table, metrics: Table) -> Iterator[str]:
    positive, two = metrics["positive"], len(metrics["classes"]) == 2
    test = "a t-test" if two else "an ANOVA"
    selection, count = learn["selection"], len(learn["classifiers"])
    steps = [f"{test} at p < {selection['p_value']}"] if selection["p_value"] else []
    steps += ["mRMR-MIQ"] if selection["mrmr"] else []
    yield "Features were standardised" + (f" and selected by {_listed(steps)}" if steps else "")
    kinds = _listed(dict.fromkeys(candidate["kind"] for candidate in learn["classifiers"]))
    fate = "they were averaged" if learn["combine"] == "average" else "the best was kept"
    yield (
        (f"{count} classifiers ({kinds}) were" if count > 1 else f"The classifier ({kinds}) was")
        + f" tuned and calibrated by {learn['inner_folds']}-fold cross-validation on the training "
        + (f"patients, and {fate}" if count > 1 else "patients")
    )
    if not two and learn["target"] is None:
        yield "The likeliest class was predicted"
    else:
        point = _POINTS[learn["operating_point"]].format(**learn)
        yield f"The positive class was {positive}, and its threshold was set in training {point}"


def _validation(metrics: Table) -> Iterator[str]:
    settings = metrics["settings"]
    if "folds" not in settings:
        yield "The model was fixed beforehand, and none of these scans was among its training scans"
    else:
        folds = settings["folds"]
        if isinstance(folds, int):
            scheme = f"{folds}-fold cross-validation"
        elif folds == "patient":
            scheme = "leave-one-patient-out cross-validation"
        elif settings["holdout"]:
            scheme = f"holding out the scans whose {folds} is {settings['holdout']}"
        else:
            scheme = f"holding out each value of the column {folds} in turn"
        repeats = f", repeated {settings['repeats']} times" * (settings["repeats"] > 1)
        yield f"Performance was estimated by {scheme}{repeats}"
        yield "No patient was split across folds, and all fitting was repeated inside each fold"
    yield (
        f"Figures are per {metrics['unit']}, with 95% intervals from a Bayesian bootstrap of "
        "patients; scans that failed or in which no lesion was found count as errors"
    )
