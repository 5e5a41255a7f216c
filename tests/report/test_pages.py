"""The reports, in headless Chromium."""

import io
import json
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

import ovgpu
from ovgpu import budget
from ovgpu.batch.run import run_to_folder
from ovgpu.case import Case, Record
from ovgpu.phantom.lesion import lesion_phantom
from ovgpu.report import cases
from tests.support.cohorts import INLINE, SHAPE, rows_of, write_rows
from tests.support.needs import missing
from tests.support.waves import picture

HOSTILE = '</script><img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    if not executable:
        missing("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("requestfailed", faults.append)
    page.on("console", lambda message: faults.append(message.text))

    def visit(folder):
        page.goto((folder / "report.html").as_uri())
        assert page.title().startswith("ovgpu")
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 50)")
        return page

    yield visit
    page.close()
    assert not faults


def listed(page):
    return page.locator("#cases tbody td:first-child b").all_inner_texts()


def test_cases_are_ranked_sorted_searched_and_stay_text(
    visit, phantoms, model_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(cases, "EMBEDDED_PICTURES", 3)
    rows = rows_of(phantoms, "case", "path", "mask")[:6]
    rows[2]["case"], rows[4]["path"] = HOSTILE, tmp_path / "absent.nii"
    rows[5]["case"] = "a #1 100%"
    run = ovgpu.score(
        write_rows(tmp_path / "m.csv", rows), model_file, tmp_path / "out", options=INLINE
    )
    page = visit(run.out)

    assert listed(page)[0] == rows[4]["case"]
    assert HOSTILE in listed(page)
    assert page.locator("#cases img").count() == page.locator("#cases polyline").count() == 5
    assert len(list((run.out / "pictures").iterdir())) == 3
    assert "synthetic scans" in page.inner_text(".warning")

    by_volume = sorted(run.rows, key=lambda row: row["volume_ml"] or np.inf)
    page.click("th[data-key=volume_ml]")
    assert listed(page) == [row["case"] for row in by_volume]
    page.click("th[data-key=volume_ml]")
    assert listed(page) == [row["case"] for row in (*by_volume[-2::-1], by_volume[-1])]

    page.fill("#search", "ABSENT.nii")
    assert listed(page) == [rows[4]["case"]]
    assert page.pdf().startswith(b"%PDF")


@dataclass
class Counted:
    key = "counted"
    columns = ("follicle_count", "pcom")

    def __call__(self, chunk, device):
        return [Record("ok", row={"follicle_count": 7, "pcom": "no", "planes": 1})] * len(chunk)


def test_only_one_page_of_many_cases_is_built(visit, tmp_path):
    many = [Case(f"case {number}", tmp_path / "scan.png") for number in range(120)]
    details = {"command": "follicles", "rule": "rotterdam-2003"}
    out = tmp_path / "out"
    run_to_folder(Counted(), many, out, INLINE, details=details, finish=cases.write_cases_report)
    page = visit(out)

    assert listed(page) == [case.id for case in many[:50]]
    page.click("#next")
    page.click("#next")
    assert page.inner_text("#shown") == "101 to 120 of 120"
    assert page.is_disabled("#next")


def test_the_evaluation_shows_its_figures_and_its_settings(visit, phantoms, tmp_path):
    rows = rows_of(phantoms, "path", "mask", "label")[:14]
    for row in rows:
        row["label"] = row["label"].replace("benign", HOSTILE + "$x^$")
    (tmp_path / "w.toml").write_text("[features.texture]\nlevels = 17")
    manifest, out = write_rows(tmp_path / "m.csv", rows), tmp_path / "out"
    ovgpu.evaluate(manifest, out, workflow=tmp_path / "w.toml", folds=3, options=INLINE)
    page, metrics = visit(out), json.loads((out / "metrics.json").read_text())

    assert f"{metrics['auc']['value']:.3f}" in page.inner_text(".cards")
    assert HOSTILE in page.inner_text("#confusion")
    assert sum(map(int, page.locator("#confusion td").all_inner_texts())) == 14
    for phrase in ("17 grey levels", "3-fold", "the given mask in 14 scans"):
        assert phrase in page.inner_text("#methods")


def test_the_benchmark_gives_the_cpu_column_and_says_so(visit, model_file, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    results = ovgpu.run_bench(
        tmp_path, shapes=[SHAPE], repeats=1, cases=18, one_core_cases=3, model=model_file
    )
    text = visit(tmp_path).inner_text("body")

    assert results == json.loads((tmp_path / "bench.json").read_text())
    assert all(row["cpu"] and row["gpu"] is None for row in results["rows"])
    assert "not measured" in text
    assert "end to end" in text
    runs = results["throughput"]
    assert [(run["setup"], run["files"], run["cases"]) for run in runs] == [
        (setup, files, cases)
        for setup, cases in (("all cores", 18), ("one core", 3))
        for files in ("plain", "gzip")
    ]
    assert all(list(run["stage_ms"]) == ["read", "compute", "finish"] for run in runs)
    assert "Cases a second" in text


def test_a_picture_leaves_out_the_screen_around_the_fan():
    phantom = lesion_phantom(1, shape=(1, 200, 240))
    screen = np.pad(phantom.scan.pixels, ((0, 0), (40, 0), (0, 0)))
    mask, named = np.pad(phantom.mask, ((0, 0), (40, 0), (0, 0))), screen.copy()
    named[0, 8:20, 10:200:4] = 255  # the strokes of a name in the banner

    plain, marked = (picture(ovgpu.Scan(p, "image"), mask) for p in (screen, named))

    assert plain == marked
    red, _, blue = np.array(Image.open(io.BytesIO(plain)), int).T
    assert (red - blue > 100).sum() > 50


def test_a_picture_is_the_same_in_slabs(monkeypatch):
    phantom = lesion_phantom(1, shape=SHAPE)
    whole = picture(phantom.scan, phantom.mask)
    monkeypatch.setitem(budget.SLAB_VOXELS, "cpu", 3 * SHAPE[1] * SHAPE[2])
    assert picture(phantom.scan, phantom.mask) == whole
