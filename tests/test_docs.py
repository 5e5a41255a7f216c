"""The docs' commands and examples run, and their links and tables are current."""

import re
import runpy
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import ovgpu
from ovgpu import workflow
from ovgpu.cli import main, parse
from ovgpu.commands import phantom
from tests.io.samples import kretz
from tests.support.cohorts import QUICK, SHAPE, read_rows
from tests.support.needs import missing

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ELSEWHERE = {"demo", "bench", "status"}
"""Too slow to run twice, or in need of a queue: other tests run these, and here they are parsed.
So are the commands that measure on the public scans."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    """Every line of a code block that starts with `ovgpu`."""
    text = "\n".join(
        [*blocks(page, "sh"), *re.findall(r"^ {4}(.*)", page.read_text("utf-8"), re.M)]
    )
    lines = re.findall(r"^ovgpu (.*)", text.replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def users_folder(tmp_path, monkeypatch, model_file):
    """The files that the docs name. Phantoms and segmenters are cut down, to keep this quick."""
    shipped = shutil.copytree(ROOT / "workflows", tmp_path / "shipped")
    (shipped / "default.toml").rename(shipped / "full.toml")
    (shipped / "default.toml").write_text(QUICK.replace('"default"', '"full"'))
    with (shipped / "unet.toml").open("a") as file:
        file.write("steps = 30\n")
    monkeypatch.setattr(workflow, "_SHIPPED", shipped)
    write = phantom.write_phantoms

    def write_few(out, cases, *, shape=SHAPE, **options):
        return write(
            out, min(cases, 12), shape=(1, 128, 128) if shape[0] == 1 else SHAPE, **options
        )

    monkeypatch.setattr(phantom, "write_phantoms", write_few)
    monkeypatch.chdir(tmp_path)
    book = openpyxl.Workbook()
    rows = read_rows(write_few(tmp_path, 12))
    for values in (rows[0], *(row.values() for row in rows)):
        book.active.append(list(values))
    book.save("cohort.xlsx")
    other = write_few("other", 6, seed=9).read_text(encoding="utf-8-sig")
    Path("other-hospital.csv").write_text(re.sub(r"(scans|masks)/", r"other/\1/", other))
    Path("sweep.vol").write_bytes(kretz(np.full((4, 5, 6), 99, np.uint8), 0.5))
    shutil.copy(model_file, "model.ovgpu")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands(p) or blocks(p, "python")], ids=lambda page: page.name
)
@pytest.mark.usefixtures("users_folder")
def test_commands_and_examples_run(page):
    for command in commands(page):
        if "unet" in command and not find_spec("torch"):
            missing("training a U-Net needs the extra unet-train")
        if command[0] in ELSEWHERE or "DATA/" in " ".join(command):
            assert parse(command).run
        elif command[0] == "submit":
            assert main(["submit", "--dry-run", *command[1:]]) == 0
        else:
            inline = ["--workers", "0"] * hasattr(parse(command), "workers")
            assert main([*command, *inline]) == 0, command
    for example in blocks(page, "python"):
        exec(example, {})


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "toml")], ids=lambda page: page.name
)
def test_workflow_examples_load(page, tmp_path):
    for example in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(example, "utf-8")
        assert ovgpu.load_workflow(tmp_path / "example.toml").name == "example"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert all(f"docs/{page.name}" in PAGES[0].read_text("utf-8") for page in PAGES[1:])


def test_the_table_of_settings_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "settings"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/settings"


def test_every_public_name_loads():
    assert all(callable(getattr(ovgpu, name)) for name in ovgpu.__all__)
