"""HTML from templates, with every value escaped."""

from typing import Any

import jinja2


def render(template: str, **values: Any) -> bytes:
    loader = jinja2.PackageLoader("excessrisk_analysis.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(**values).encode()
