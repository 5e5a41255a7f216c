"""Turn stored results into tables and masks, holding only a few results at a time."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ovgpu.case import BASE_COLUMNS, Case, Cell, Record
from ovgpu.io.output.blocks import ColumnBlocks
from ovgpu.io.output.folder import OutputFolder
from ovgpu.io.output.further import Schema, write_further_table
from ovgpu.io.output.names import file_names
from ovgpu.io.output.tables import write_table

CASE_TABLES = ("cases.csv", "cases.parquet")
REPORT = "report.html"
_OCCASIONAL = (REPORT, "planes.parquet", "findings.csv", "follicles.csv")

Table = dict[str, list[Cell]]
Results = Callable[[int], Record]


def case_table(
    cases: Sequence[Case],
    columns: Sequence[str],
    results: Results,
    visit: Callable[[int, Record], None] | None = None,
) -> Table:
    """The columns of ``cases.csv``. ``visit`` sees each result first, and may add to its row."""
    table: Table = {name: [None] * len(cases) for name in (*BASE_COLUMNS, *columns)}
    for index, case in enumerate(cases):
        result = results(index)
        if visit:
            visit(index, result)
        row = result.row | {"case": case.id, "patient": case.patient}
        for name, value in (row | {"status": result.status, "message": result.message}).items():
            if name not in table:
                table[name] = [None] * len(cases)
            table[name][index] = value
    given: Table = {}
    if any(case.label is not None for case in cases):
        given["label"] = [case.label for case in cases]
    for name in dict.fromkeys(name for case in cases for name in case.extra):
        given[name] = [case.extra.get(name) for case in cases]
    for name, values in given.items():
        # The user's own `volume_ml` must neither hide ours nor get lost.
        while name in table and table[name] != values:
            name = f"manifest_{name}"
        table[name] = values
    return table


def write_outputs(
    folder: OutputFolder, cases: Sequence[Case], columns: Sequence[str], results: Results
) -> Table:
    """Write masks, further tables and the table of cases, and return the last."""
    stems = file_names([case.id for case in cases])
    schemas: defaultdict[str, Schema] = defaultdict(Schema)
    current = set(CASE_TABLES)

    def visit(index: int, result: Record) -> None:
        if result.mask:
            name = result.row["mask"] = _write_mask(folder, stems[index], *result.mask)
            current.add(name)
        for name, part in result.tables.items():
            schemas[name].add(ColumnBlocks.of(part))

    table = case_table(cases, columns, results, visit)
    folder.require_free([*schemas, *CASE_TABLES])
    for name, schema in schemas.items():
        parts = ((case.id, results(i).tables.get(name)) for i, case in enumerate(cases))
        with folder.writing(name) as path:
            write_further_table(path, schema, ((c, ColumnBlocks.of(p)) for c, p in parts if p))
    for name in CASE_TABLES:
        with folder.writing(name) as path:
            write_table(path, table)
    _discard_outdated(folder, set(stems) if "mask" in columns else set(), current | set(schemas))
    return table


def write_new_masks(folder: OutputFolder, records: Iterable[tuple[str, Record]]) -> None:
    """Write masks ahead of `write_outputs`, each under its stem, while other cases are computed.

    No file is replaced yet: an earlier run's table may still point to it.
    """
    folder.write_new({f"masks/{stem}{r.mask[0]}": r.mask[1] for stem, r in records if r.mask})


def _write_mask(folder: OutputFolder, stem: str, suffix: str, content: bytes) -> str:
    """A mask that the user has corrected in place stays; ours goes beside it."""
    name = f"masks/{stem}{suffix}"
    while not folder.holds(name, content):
        if folder.is_free(name):
            folder.write(name, content)
            break
        mark = hashlib.sha256(name.encode() + content).hexdigest()[:8]
        name = f"masks/{stem}~{mark}{suffix}"
    return name


def _discard_outdated(folder: OutputFolder, stems: set[str], current: set[str]) -> None:
    """Earlier tables, reports and masks must not pass for this run's. Other cases' masks stay."""
    for name in folder.written_names() - current:
        stem = name.removeprefix("masks/").removesuffix(".gz").rpartition(".")[0]
        if (stem in stems) if name.startswith("masks/") else (name in _OCCASIONAL):
            folder.discard(name)
