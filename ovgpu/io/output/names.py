"""File names for case ids."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

_LONGEST = 100
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def file_names(case_ids: Sequence[str]) -> list[str]:
    """A safe name, without suffix, for each id. Names differ even on disks blind to case.

    A plain id is its own name. Any other keeps what it can and gains ``~`` and a digest of the id;
    as no plain id holds ``~``, the two sorts cannot meet.
    """
    spellings = Counter(case_id.lower() for case_id in set(case_ids))
    names = []
    for case_id in case_ids:
        name = re.sub(r"[^A-Za-z0-9._-]+", "_", case_id)[:_LONGEST].strip(".-")
        if _WINDOWS_DEVICE.match(name) or not name:
            name = f"_{name}"
        if name != case_id or spellings[case_id.lower()] > 1:
            digest = hashlib.sha256(case_id.encode(errors="backslashreplace")).hexdigest()
            name = f"{name}~{digest[:12]}"
        names.append(name)
    return names
