import re

from hypothesis import example, given
from hypothesis import strategies as st

from ovgpu.io.output.names import file_names


def test_plain_ids_are_their_own_names():
    assert file_names(["case001", "P-7_left.v2"]) == ["case001", "P-7_left.v2"]


@given(st.lists(st.text("aA./\\_~ é-", max_size=4) | st.text(), unique=True))
@example(["../../x", "/etc/x", "a/b", "a_b", "A_b", "..", "", "nul", "CON.x", "x" * 300, "x" * 301])
def test_names_are_safe_distinct_and_independent_of_order(ids):
    names = file_names(ids)
    assert all(re.fullmatch(r"\w[\w.~-]{0,120}", name, re.ASCII) for name in names)
    assert not {"nul", "con"} & {name.lower().split(".")[0] for name in names}
    assert len({name.lower() for name in names}) == len(ids)
    assert file_names(ids[::-1]) == names[::-1]
