import pytest

from ovgpu import OvgpuError, Workflow, load_workflow
from ovgpu.workflow import shipped_workflows


@pytest.mark.parametrize("name", shipped_workflows())
def test_a_shipped_workflow_survives_json(name):
    workflow = load_workflow(name)
    assert workflow.name == name
    assert Workflow.model_validate(workflow.model_dump(mode="json")) == workflow


def test_extending_merges_replaces_and_removes(tmp_path):
    path = tmp_path / "mine.toml"
    text = """extends = "default"
    segmenter.kind = "otsu"
    features = { most_planes = false, gabor = false, texture = { levels = 8, volume = false } }
    """
    path.write_text(text.replace("\n", "\r\n"), encoding="utf-8-sig")  # as Notepad saves it
    workflow = load_workflow(path)
    features = workflow.features
    assert (workflow.name, workflow.segmenter.kind) == ("mine", "otsu")
    assert (features.most_planes, features.gabor, features.texture.levels) == (None, None, 8)
    assert not features.texture.volume
    assert features.margin is not None


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[features.texture]\nlevles = 8", "features.texture.levles: no such setting"),
        ("[features.texture]\nlevels = 300", "levels: .* 256"),
        ("[features]", "at least one family"),
        ("", r"\[features\]"),
        ('extends = "defualt"', "must be one of"),
        ("[features", "not TOML"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, text, complaint):
    (tmp_path / "w.toml").write_text(text)
    with pytest.raises(OvgpuError, match=f"w.toml: .*{complaint}"):
        load_workflow(tmp_path / "w.toml")


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(OvgpuError, match="gynescan"):
        load_workflow("gyne-scan")
