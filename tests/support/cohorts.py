"""Small synthetic cohorts and models, each made once for all tests of a process."""

import csv

import pytest

import ovgpu

INLINE = ovgpu.BatchOptions(device="cpu", workers=0, progress=False)
SHAPE = (10, 56, 64)
QUICK = """
extends = "default"
crossfit = 0

[segmenter]
stages = [
    { finds = "lesion", grid = 32, trees = 40 },
    { finds = "lesion", grid = 32, trees = 24 },
    { finds = "lesion", grid = 64, trees = 12 },
]

[features]
most_planes = 3

[learn]
classifiers = [{ kind = "svm", C = 1.0 }]
"""


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def rows_of(manifest, *columns):
    """A manifest's rows with absolute paths, so that they can be written anywhere."""
    return [
        {c: manifest.parent / row[c] if c in ("path", "mask") else row[c] for c in columns}
        for row in read_rows(manifest)
    ]


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    """The manifest of 14 lesions and 2 lesion-free volumes."""
    folder = tmp_path_factory.mktemp("phantoms")
    return ovgpu.write_phantoms(folder, 16, shape=SHAPE, seed=5, lesion_free=2)


@pytest.fixture(scope="session")
def quick_workflow(tmp_path_factory):
    """`default`, with a smaller segmenter."""
    path = tmp_path_factory.mktemp("workflow") / "quick.toml"
    path.write_text(QUICK)
    return path


@pytest.fixture(scope="session")
def model_file(phantoms, quick_workflow):
    path = phantoms.with_name("model.ovgpu")
    ovgpu.train(phantoms, path, workflow=quick_workflow, options=INLINE)
    return path
