"""The images cannot be built here, so their recipes are held against each other and the source."""

import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from tests.batch.jobs import ROOT
from tests.support.needs import missing

DOCKER = ROOT / "docker"


def test_both_recipes_copy_what_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {"pyproject.toml", "constraints.txt", "docker/install", project["project"]["readme"]}
    needed |= {*wheel["packages"], *wheel["force-include"]}
    copies = re.findall(r"^COPY (.*) \S+$", (DOCKER / "Dockerfile").read_text(), re.M)
    assert {name for line in copies for name in line.split()} == needed
    assert set(re.findall(r"^ +(\S+) /src/\1$", (DOCKER / "ovgpu.def").read_text(), re.M)) == needed
    allowed = re.findall(r"^!(.*)", (DOCKER / "Dockerfile.dockerignore").read_text(), re.M)
    assert set(allowed) == needed


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_each_image_ends_as_a_user_without_privileges(target):
    stage = (DOCKER / "Dockerfile").read_text().split(f" AS {target}\n")[1].split("FROM ")[0]
    assert re.findall(r"^USER (\d+)$", stage, re.M)[-1] != "0"


def test_compose_publishes_no_port_and_demands_tls():
    compose = yaml.safe_load((DOCKER / "compose.yaml").read_text())
    for service in compose["services"].values():
        assert "ports" not in service
        assert service["environment"]["DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION"] == "True"


def test_the_install_step_passes_shellcheck():
    if not shutil.which("shellcheck"):
        missing("shellcheck is not installed")
    assert subprocess.run(["shellcheck", DOCKER / "install"], check=False).returncode == 0
