import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovgpu.case import Case, patient_ids, patient_keys


def distinct(function, *patients):
    return len(set(function([Case("c", Path("c.png"), patient) for patient in patients])))


@pytest.mark.parametrize(
    "names",
    [
        ["P007", "P7", "p7", "P-7", "P 07", "P_7.0", "\uff30\uff17", "P7\u200b"],
        ["007", "7", "7.0", "7,00"],
        ["OV-01-002", "ov1/2"],
        ["Wei\u00df", "WEISS"],
    ],
)
def test_spellings_of_an_id_share_a_fold_but_are_not_pooled(names):
    assert distinct(patient_keys, *names) == 1
    assert distinct(patient_ids, *names) == len(names)


def test_other_ids_and_missing_ones_stay_apart():
    names = ["P7", "P70", "Q7", "P7a", "P", "P0", "1-12", "11-2", "112", "0", "1", None, None]
    assert distinct(patient_keys, *names) == distinct(patient_ids, *names) == len(names)


@given(st.text(min_size=1))
def test_unicode_forms_of_a_name_are_one_patient(name):
    forms = [unicodedata.normalize(form, f"M\u00fc{name}") for form in ("NFC", "NFD")]
    assert distinct(patient_keys, *forms) == distinct(patient_ids, *forms) == 1
