"""The table, plot and page of `ovgpu bench`."""

from typing import Any

from matplotlib.figure import Figure

from ovgpu.report.page import render
from ovgpu.report.plots import svg

Results = dict[str, Any]
_STAGES = ("read", "compute", "finish")
_COLOURS = {"cpu": "#4477aa", "gpu": "#228833"}


def _devices(results: Results) -> list[str]:
    return [device for device in _COLOURS if any(row[device] for row in results["rows"])]


def throughput_table(results: Results) -> list[list[str]]:
    """A header and a line for each set-up and format."""
    runs = results["throughput"]
    rates = {(run["setup"], run["files"]): run["cases"] / run["seconds"] for run in runs}
    header = ["Set-up", "Files", "Cases", "Workers", "Cases a second", "while working"]
    header += ["x one core", "x all cores", *(f"{stage} ms" for stage in _STAGES), "GPU busy"]
    lines = [header]
    for run in runs:
        rate, busy = rates[run["setup"], run["files"]], run["gpu_busy"]
        line = [run["setup"], run["files"], f"{run['cases']:,}", str(run["workers"])]
        line += [f"{rate:,.1f}", f"{run['cases'] / run['working_s']:,.1f}"]
        line += [f"{rate / rates[base, run['files']]:.1f}" for base in ("one core", "all cores")]
        line += [f"{run['stage_ms'][stage]:.1f}" for stage in _STAGES]
        lines.append([*line, "" if busy is None else f"{busy:.0%}"])
    return lines


def bench_table(results: Results) -> list[list[str]]:
    """A header and a line a stage. A device that was not timed has no columns."""
    devices = _devices(results)
    header = ["Size", "Stage", "Work"]
    for name in map(str.upper, devices):
        header += [f"{name} ms", "range", "a second", "peak MB"]
    lines = [header + ["GPU speed-up"] * (len(devices) > 1)]
    for row in results["rows"]:
        unit = row["unit"].removesuffix("s" * (row["items"] == 1))
        line = [row["size"], row["stage"], f"{row['items']} {unit}"]
        for timing in (row[device] for device in devices):
            line += _cells(timing, row["items"]) if timing else [""] * 4
        if len(devices) > 1:
            both = row["cpu"] and row["gpu"]
            line.append(f"{row['cpu']['median_s'] / row['gpu']['median_s']:.1f}x" if both else "")
        lines.append(line)
    return lines


def _cells(timing: dict[str, float], items: int) -> list[str]:
    median, low, high = (f"{1e3 * timing[f'{k}_s']:,.2f}" for k in ("median", "fastest", "slowest"))
    rate = items / timing["median_s"]
    return [median, f"{low} to {high}", f"{rate:,.{int(rate < 100)}f}", f"{timing['peak_mb']:,.0f}"]


def bench_plot(results: Results) -> str:
    rows = results["rows"]

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for device in _devices(results):
            timed = [
                (y, row[device], 1e3 / row["items"]) for y, row in enumerate(rows) if row[device]
            ]
            ys = [y for y, _, _ in timed]
            median, low, high = (
                [timing[f"{k}_s"] * scale for _, timing, scale in timed]
                for k in ("median", "fastest", "slowest")
            )
            axes.hlines(ys, low, high, color=_COLOURS[device])
            axes.plot(median, ys, "o", markersize=4, color=_COLOURS[device], label=device.upper())
        axes.set_yticks(range(len(rows)), [f"{row['stage']}, {row['size']}" for row in rows])
        axes.set(xscale="log", ylim=(len(rows), -1))
        axes.set_xlabel("Milliseconds a plane, or end to end a case: median and range")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.grid(alpha=0.25)
        axes.legend()

    return svg((7.5, 1 + 0.19 * len(rows)), draw)


def bench_page(results: Results) -> str:
    tables = {"throughput": throughput_table(results), "stages": bench_table(results)}
    return render("bench.html", results=results, plot=bench_plot(results), **tables)
