import csv
import io
import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovgpu import OvgpuError
from ovgpu.case import Case
from ovgpu.io import limits
from ovgpu.io.manifest.inputs import collect_cases
from ovgpu.scan import Beam

CLEAN = """\
path,case,patient,label,mask,spacing_mm,Site
scans/a.png,first,007,benign,masks/a.png,0.5 x 0.25,Köln
scans/bébé.png,second,NA,malignant,,0.1,Zürich
"""


def expected(folder):
    return [
        Case(
            "first",
            folder / "scans/a.png",
            "007",
            "benign",
            folder / "masks/a.png",
            spacing_mm=(None, 0.5, 0.25),
            extra={"Site": "Köln"},
        ),
        Case(
            "second",
            folder / "scans/bébé.png",
            "NA",
            "malignant",
            spacing_mm=(0.1, 0.1, 0.1),
            extra={"Site": "Zürich"},
        ),
    ]


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "m.csv").write_bytes(text.encode(encoding))
    return collect_cases([tmp_path / "m.csv"], **options)


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("0.", "0,"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("path,", " Path ,").replace("spacing_mm", "Spacing (mm)"),
    "patient id": CLEAN.replace("patient", "Patient ID"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "title": "Cohort 3; exported by hand,,\n\n" + CLEAN,
    "backslashes": CLEAN.replace("/", "\\"),
    "class spelling": CLEAN.replace("benign", "Benign\u00a0").replace("malignant", " MALIGNANT"),
    "padding": CLEAN.replace(",", " , "),
    "units": CLEAN.replace("0.5 x 0.25", "0.5mm \u00d7 0.25 mm"),
    "no mask": CLEAN.replace(",,0.1", ",n/a,0.1"),
    "repeated header": CLEAN + CLEAN.splitlines()[0],
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_cases(tmp_path, name, encoding):
    assert read(tmp_path, SAVED[name], encoding) == expected(tmp_path)


@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        ("cp1250", "złośliwy"),
        ("cp1251", "злокачественная"),
        ("cp932", "悪性の腫瘍"),
        ("gbk", "卵巢恶性肿瘤和良性囊肿"),
    ],
)
def test_other_windows_code_pages_are_read(tmp_path, encoding, label):
    assert read(tmp_path, f"path;label\r\na.png;{label}\r\n", encoding)[0].label == label


def test_a_workbook_is_read_as_excel_shows_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the cohort"])
    sheet = book.create_sheet()
    for row in [["Cohort 3"], [], *csv.reader(CLEAN.splitlines())]:
        sheet.append(row)
    sheet["C4"], sheet["F5"] = 7, 0.1
    sheet["C4"].number_format = "000"
    book.save(tmp_path / "m.xlsx")
    assert collect_cases([tmp_path / "m.xlsx"]) == expected(tmp_path)


@given(
    st.lists(st.text('ab ,;"\n=é', min_size=1).map(str.strip), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["note", "first"]),
)
def test_other_columns_pass_through_whatever_they_hold(tmp_path, notes, delimiter, last):
    text = io.StringIO()
    writer = csv.DictWriter(
        text, sorted(["path", "note", "first"], key=last.__eq__), delimiter=delimiter
    )
    writer.writeheader()
    writer.writerows({"path": f"{n}.png", "note": note} for n, note in enumerate(notes))
    assert [case.extra["note"] for case in read(tmp_path, text.getvalue())] == notes


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no column named `path`"),
        ("file,label\na.png,x", "no column named `path`"),
        ("path\n\n", "lists no scans"),
        ("Title\npath,case\na.png,x\n\nb.png,y\nc.png,x", "rows 3 and 6 are both case 'x'"),
        ("path\na.png\n./a.png", "rows 2 and 3"),
        ("path,label,Label\na.png,x,y", "2 columns are named `label`"),
        ("path,label\n,benign", "row 2: the path is empty"),
        ("path,spacing_mm\na.png,0,5", "row 2: it has more cells"),
        ("path,spacing_mm\na.png,0", "row 2: spacing_mm is .* not '0'"),
        ("path,spacing_mm\na.png,2 cm", "row 2: spacing_mm"),
        ("path,kind\na.png,3D", "row 2: kind is image, cine or volume"),
        ("path,seed\na.png,-3 x 4", "row 2: seed"),
        ('path,note\na.png,"left\nb.png,right\n', "row 2 opens a quote"),
        ('path,note,x\na.png,"left,1\nb.png,"right",2\n', "row 2 opens a quote"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, text, reason):
    with pytest.raises(OvgpuError, match=f"m.csv: .*{reason}"):
        read(tmp_path, text)


def test_another_column_can_hold_the_labels(tmp_path):
    assert [c.label for c in read(tmp_path, CLEAN, label_column="site")] == ["köln", "zürich"]
    with pytest.raises(OvgpuError, match="no column `grade`"):
        read(tmp_path, CLEAN, label_column="grade")


def test_kind_and_seed_are_read(tmp_path):
    first, second = read(tmp_path, 'path,kind,seed\na,Cine,3x4x5\nb,,"(4, 5)"')
    assert (first.kind, first.seed, second.kind, second.seed) == (
        "cine",
        (3, 4, 5),
        None,
        (4, 5),
    )


@pytest.mark.parametrize(
    ("typed", "beam"),
    [
        ("row", Beam(1, False)),
        ("Planes", Beam(0, False)),
        ("Column  Reversed", Beam(2, True)),
        ("row (reversed)", Beam(1, True)),
        ("plane-reversed", Beam(0, True)),
        ("n/a", None),
    ],
)
def test_the_beam_is_read_as_people_type_it(tmp_path, typed, beam):
    (case,) = read(tmp_path, f"path,Beam\na.png,{typed}\n")
    assert (case.beam, case.extra) == (beam, {})


@pytest.mark.parametrize("typed", ["down", "1", "reversed", "-row", "row column"])
def test_an_unclear_beam_is_refused(tmp_path, typed):
    with pytest.raises(OvgpuError, match="row 2: beam is `plane`, `row` or `column`"):
        read(tmp_path, f"path,beam\na.png,{typed}\n")


def test_two_lesions_of_one_scan_are_named_after_their_masks(tmp_path):
    cases = read(tmp_path, "path,mask\na.png,left.png\na.png,right.png\nb.png,b.png")
    assert [case.id for case in cases] == ["a+left", "a+right", "b"]


def test_a_file_name_stored_with_split_accents_is_found(tmp_path):
    (tmp_path / unicodedata.normalize("NFD", "é.png")).touch()
    assert read(tmp_path, "path\né.png")[0].path.exists()


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MANIFEST_ROWS", 1)
    with pytest.raises(OvgpuError, match="over 1 rows"):
        read(tmp_path, CLEAN)
