"""A result as bytes: a line of JSON, then plain arrays. Reading one runs no code."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ovgpu.case import Record


def encode(result: Record) -> bytes:
    body = bytearray()

    def put(content: bytes) -> tuple[int, int]:
        body.extend(content)
        return len(body) - len(content), len(body)

    def put_arrays(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
        return {
            name: array.tolist()
            if array.dtype.hasobject
            else {"type": array.dtype.str, "shape": array.shape, "at": put(array.tobytes())[0]}
            for name, array in zip(arrays, map(np.asarray, arrays.values()), strict=True)
        }

    head = {
        "status": result.status,
        "message": result.message,
        "row": result.row,
        "tables": {name: put_arrays(table) for name, table in result.tables.items()},
        "arrays": put_arrays(result.arrays),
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

    mask, picture = head["mask"], head["picture"]
    return Record(
        head["status"],
        head["message"],
        head["row"],
        {name: arrays(table) for name, table in head["tables"].items()},
        arrays(head["arrays"]),
        mask and (mask[0], body[mask[1] : mask[2]]),
        picture and body[picture[0] : picture[1]],
    )
