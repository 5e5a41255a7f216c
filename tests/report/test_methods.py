from typing import get_args

import pytest

from ovgpu import Workflow
from ovgpu.features.settings import FeatureSettings
from ovgpu.report.methods import methods
from ovgpu.settings import Settings

FAMILIES = [
    name
    for name, field in FeatureSettings.model_fields.items()
    if any(isinstance(t, type) and issubclass(t, Settings) for t in get_args(field.annotation))
]
WORDS = {"lbp": "local binary patterns", "fourier": "power spectrum"}


@pytest.mark.parametrize("used", [FAMILIES, *([name] for name in FAMILIES)], ids="+".join)
def test_the_paragraph_names_the_families_that_were_used_and_no_other(used):
    workflow = Workflow(name="w", features={name: {} for name in used}).model_dump(mode="json")
    metrics = {"settings": {"workflow": workflow}, "accuracy": {}, "unit": "case"}
    metrics |= {"flow": {"cases": 9, "patients": 9, "regions": {}}}
    metrics |= {"positive": "b", "classes": ["a", "b"]}
    text = methods(metrics, {"ovgpu": "1"}).lower()
    assert [name for name in FAMILIES if WORDS.get(name, name) in text] == used
