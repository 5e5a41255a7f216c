import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.cohorts import read_rows

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_the_demo_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    kernels = [
        {p.name for p in top.glob("ovgpu/kernels/*.cu")} for top in (ROOT, tmp_path / "site")
    ]
    assert kernels[0] == kernels[1]

    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    demo = [sys.executable, "-m", "ovgpu", "demo"]
    shown = subprocess.run(
        demo, cwd=tmp_path, env=environment, encoding="utf-8", capture_output=True
    )

    assert shown.returncode == 0, shown.stderr
    assert "synthetic" in shown.stdout
    assert list((tmp_path / "site").glob("ovgpu/kernels/__pycache__/*.nbi")), "ran the checkout"
    out = tmp_path / "ovgpu-demo"
    lesions = [row for row in read_rows(out / "cases.csv") if row["label"]]
    assert sum(float(row["dice"]) for row in lesions) / len(lesions) > 0.8
    assert json.loads((out / "run.json").read_text("utf-8"))["training"]["synthetic"]
    assert "data:image/jpeg" in (out / "report.html").read_text("utf-8")
