import csv

import numpy as np
import pytest
from pyarrow import parquet

from ovgpu.io.output.tables import write_table


def cells(path, delimiter=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_unknown_is_empty_and_text_stays_text(tmp_path):
    columns = {"id": ["007", "é,\n", None], "x": np.array([-1.5, np.nan, 2]), "n": [1, None, 3]}
    for name in ("t.csv", "t.parquet"):
        write_table(tmp_path / name, columns)
    assert cells(tmp_path / "t.csv")[1:] == [
        ["007", "-1.5", "1"],
        ["é,\n", "", ""],
        ["", "2.0", "3"],
    ]
    assert parquet.read_table(tmp_path / "t.parquet").to_pydict() == columns | {
        "x": [-1.5, None, 2]
    }


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1+1"])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_cell_becomes_a_formula(tmp_path, text, delimiter):
    write_table(tmp_path / "t.csv", {"n": ["-5"], text: [text]})
    found = [cell for row in cells(tmp_path / "t.csv", delimiter) for cell in row]
    assert all(cell.strip()[0] not in "=+-@" for cell in found if not cell.startswith("-5"))


def test_a_failed_write_leaves_the_old_table(tmp_path):
    write_table(tmp_path / "t.csv", {"a": [1]})
    with pytest.raises(ValueError, match="shorter"):
        write_table(tmp_path / "t.csv", {"a": [1, 2], "b": [1]})
    assert [cells(path) for path in tmp_path.iterdir()] == [[["a"], ["1"]]]
