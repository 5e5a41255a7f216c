"""A result as bytes: a line of JSON, then plain arrays. Reading one runs no code."""

import json
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import Record
from ovgpu.io.output.blocks import ColumnBlocks


# The cases of a run have the same hundreds of column names. As one JSON string inside the head,
# they are encoded and parsed only once.
@lru_cache(maxsize=64)
def _pack_names(names: tuple[str, ...]) -> str:
    return json.dumps(names, separators=(",", ":"))


@lru_cache(maxsize=64)
def _unpack_names(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def encode(result: Record) -> bytes:
    body = bytearray()

    def put(content: bytes) -> tuple[int, int]:
        body.extend(content)
        return len(body) - len(content), len(body)

    def put_array(array: NDArray[Any]) -> Any:
        if array.dtype.hasobject:
            return array.tolist()
        return {"type": array.dtype.str, "shape": array.shape, "at": put(array.tobytes())[0]}

    def put_table(table: Mapping[str, NDArray[Any]]) -> list[tuple[str, Any]]:
        return [(_pack_names(names), put_array(v)) for names, v in ColumnBlocks.of(table).blocks]

    head = {
        "status": result.status,
        "message": result.message,
        "row": result.row,
        "tables": {name: put_table(table) for name, table in result.tables.items()},
        "arrays": {name: put_array(np.asarray(array)) for name, array in result.arrays.items()},
        "mask": result.mask and (result.mask[0], *put(result.mask[1])),
        "picture": result.picture and put(result.picture),
    }
    return json.dumps(head, separators=(",", ":"), default=np.generic.item).encode() + b"\n" + body


def decode(record: bytes) -> Record:
    line, _, body = record.partition(b"\n")
    head = json.loads(line)

    def array(entry: Any) -> NDArray[Any]:
        if isinstance(entry, list):
            return np.array(entry, dtype=object)
        # frombuffer refuses object types, so a forged record cannot plant pointers.
        flat = np.frombuffer(body, entry["type"], math.prod(entry["shape"]), entry["at"])
        return flat.reshape(entry["shape"])

    def arrays(entries: dict[str, Any]) -> dict[str, NDArray[Any]]:
        return {name: array(entry) for name, entry in entries.items()}

    def table(entry: Any) -> Mapping[str, NDArray[Any]]:
        if isinstance(entry, dict):  # Format 1 holds an array for each column.
            return arrays(entry)
        return ColumnBlocks([(_unpack_names(names), array(values)) for names, values in entry])

    mask, picture = head["mask"], head["picture"]
    return Record(
        head["status"],
        head["message"],
        head["row"],
        {name: table(entry) for name, entry in head["tables"].items()},
        arrays(head["arrays"]),
        mask and (mask[0], body[mask[1] : mask[2]]),
        picture and body[picture[0] : picture[1]],
    )
