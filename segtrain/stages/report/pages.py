"""Fills the pages' templates."""

from pathlib import Path
from typing import Any

import jinja2

_LONGEST_TEXT = 600


def render(template: str, folder: Path, content: dict[str, Any]) -> str:
    """The page is named after the folder that it describes."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    templates.filters["brief"] = _brief
    parent_and_name = folder.absolute().parts[-2:]
    return templates.get_template(template).render(content, name="/".join(parent_and_name))


def _brief(value: object) -> str:
    text = str(value)
    return text[:_LONGEST_TEXT] + "…" if len(text) > _LONGEST_TEXT else text
