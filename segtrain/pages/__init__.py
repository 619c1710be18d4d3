"""Fills the templates of the reports and the editor. Each page is one file that holds its style and its scripts."""

import base64
import re
from importlib import resources
from pathlib import Path
from typing import Any

_LONGEST_TEXT = 600
_NAMING_FOLDERS = 3  # The last two are `run/aligned` in every result.
_IMPORT = re.compile(r'^(?:import .*|\}) from "([\w-]+)";$', re.MULTILINE)


def render(template: str, folder: Path, content: dict[str, Any]) -> str:
    """The page is named after the folder that it describes, unless `content` has a `name`."""
    import jinja2  # Every command that writes an alignment imports this module, and few make a page.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    templates.filters["brief"] = _brief
    templates.globals["import_map"] = _import_map
    _root, *folders = folder.resolve().parts
    return templates.get_template(template).render({"name": "/".join(folders[-_NAMING_FOLDERS:])} | content)


def _brief(value: object) -> str:
    text = str(value)
    return text[:_LONGEST_TEXT] + "…" if len(text) > _LONGEST_TEXT else text


def _import_map(*names: str) -> dict[str, dict[str, str]]:
    """These modules and all that they import, as data URLs, since a browser loads no module from a file."""
    urls: dict[str, str] = {}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in urls:
            continue
        source = (resources.files(__name__) / "scripts" / f"{name}.js").read_text(encoding="utf-8")
        waiting += _IMPORT.findall(source)
        named_source = f"{source}//# sourceURL={name}.js\n"
        urls[name] = f"data:text/javascript;base64,{base64.b64encode(named_source.encode()).decode()}"
    return {"imports": urls}
