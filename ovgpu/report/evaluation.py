"""The report of `evaluate`."""

from functools import partial
from typing import Any

from matplotlib.figure import Figure

from ovgpu.batch.run import REPORT, Run
from ovgpu.report.methods import methods
from ovgpu.report.page import render
from ovgpu.report.plots import svg

TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "brier": "Brier score",
    "uncertain_share": "Called uncertain",
    "dice": "Dice",
    "pooled_iou": "Pooled IoU",
}


def write_evaluation_report(metrics: dict[str, Any], run: Run) -> None:
    page = render(
        "evaluation.html",
        metrics=metrics,
        titles=TITLES,
        curves=svg((9, 4.2), partial(_curves, metrics)) if metrics.get("roc") else None,
        methods=methods(metrics, run.details["versions"]),
        unscored=[row for row in run.rows if row["status"] != "ok" and row["message"]],
    )
    run.folder.write(REPORT, page.encode())


def _curves(metrics: dict[str, Any], figure: Figure) -> None:
    roc, calibration = figure.subplots(1, 2)
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], "--", color="0.75", linewidth=1)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect=1)

    curves = metrics["roc"]
    lines = [roc.plot(c["false_positive_rate"], c["sensitivity"])[0] for c in curves.values()]
    names = [name[:30] for name in curves]
    if "sensitivity" in metrics and "specificity" in metrics:
        point = 1 - metrics["specificity"]["value"], metrics["sensitivity"]["value"]
        lines, names = lines + roc.plot(*point, "ko"), [*names, "operating point"]
    roc.legend(lines, names, loc="lower right")
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="Sensitivity")

    bins = metrics["calibration"]
    points = [(each["predicted"], each["observed"]) for each in bins]
    calibration.plot([x for x, _ in points], [y for _, y in points], "o-")
    for each, point in zip(bins, points, strict=True):
        calibration.annotate(
            each["cases"], point, (5, -11), textcoords="offset points", color="0.4"
        )
    claimed = (metrics["positive"] or "the likeliest class")[:30]
    calibration.set(
        title=f"Calibration, with the {metrics['unit']}s in each bin",
        xlabel=f"Predicted probability of {claimed}",
        ylabel="Observed share",
    )
