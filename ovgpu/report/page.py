"""Fill a page's template. Everything that is put in is escaped."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ovgpu import __version__


def data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("ovgpu.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = lambda text: data_address("image/svg+xml", text.encode())
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(version=__version__, **values)
