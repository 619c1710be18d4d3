"""Reads settings from presets, YAML files and overrides, and says where a wrong one stands."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import pydantic
import yaml

from segtrain.base import limits
from segtrain.base.errors import SegtrainError, SettingsError
from segtrain.base.settings import DEFAULTS, PATH_KEYS, Settings, keys_among, nested
from segtrain.base.storage.files import read_text

_SECTIONS = {key.partition(".")[0] for key in DEFAULTS if "." in key}
# On the command line, YAML would trip over these.
_VERBATIM = ("text.punctuation", "text.letters")
_VERBATIM_UNLESS_NULL = (
    *PATH_KEYS,
    "text.language",
    "features.pretrained",
    "corpus.speaker_from_name",
    "corpus.transcript_suffix",
)
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


class Entry(NamedTuple):
    """A setting's value before it is validated, with the place to name if it is wrong."""

    value: Any
    place: str
    """Where it was given, such as `my.yaml:3`."""

    def refusal(self, key: str, cause: str) -> SettingsError:
        shown = str(self.value)[:60]
        return SettingsError(f"{self.place}: {key} cannot be {shown!r}: {cause}")


Entries = dict[str, Entry]
"""By their dotted keys."""


def to_yaml(settings: Settings) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), allow_unicode=True, sort_keys=False)


def saved_entries(settings: Settings, names: Collection[str] = (), place: object = "the saved settings") -> Entries:
    """What a command inherits from a dataset, run or model: the named keys and sections, or else everything."""
    keys = keys_among(*names) if names else DEFAULTS
    return {key: Entry(value, str(place)) for key, value in settings.flat().items() if key in keys}


def preset_entries(name: str, pretrained: bool = False, adapting: bool = False) -> Entries:
    """What a preset changes. Further files may change more, with a pretrained encoder or to adapt a wide network."""
    entries: Entries = {}
    suffixes = {".yaml": True, ".pretrained.yaml": pretrained, ".adapting.yaml": adapting}
    for suffix in filter(suffixes.get, suffixes):
        preset = resources.files("segtrain_configs") / (name + suffix)
        if preset.is_file():
            entries |= _yaml_entries(preset.read_text("utf-8"), preset.name, Path())
    return entries


def file_entries(path: Path) -> Entries:
    try:
        return _yaml_entries(read_text(path, limits.SETTINGS_BYTES, None), str(path), path.parent)
    except SegtrainError as error:
        raise SettingsError(str(error)) from error


def override_entries(override: str) -> Entries:
    """Parses what `--set` takes: `section.key=value`."""
    key, equals, text = (part.strip() for part in override.partition("="))
    place = f"--set {key}"
    if not equals:
        raise SettingsError(f"{place}: expected section.key=value, as in train.epochs=10")
    is_verbatim = key in _VERBATIM or (key in _VERBATIM_UNLESS_NULL and text != "null")
    value = text if is_verbatim else _value(_compose(text, place))
    return {key: checked_entry(key, value, place)}


def _yaml_entries(text: str, name: str, folder: Path) -> Entries:
    entries: Entries = {}
    for key, node, place in _walk(_compose(text, name), name, ""):
        if key in entries:
            raise SettingsError(f"{place}: {key} is set twice; remove one")
        entries[key] = checked_entry(key, _value(node), place, folder)
    return entries


def _compose(text: str, name: str) -> yaml.Node | None:
    """Parses YAML into nodes, which know their lines. No object is ever built from the file."""
    try:
        _refuse_depth_and_aliases(text, name)
        return yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        problem = getattr(error, "problem", "a control character")
        remedy = "indent with spaces, not tabs" if "\\t" in problem else "check the indentation and quotes"
        raise SettingsError(f"{place}: not valid YAML ({problem}); {remedy}") from error


def _refuse_depth_and_aliases(text: str, name: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.AliasEvent):
            raise SettingsError(f"{name}: YAML aliases (*name) are not read; write the value out")
        if depth > limits.SETTINGS_DEPTH:
            raise SettingsError(f"{name}: it is nested deeper than the limit of {limits.SETTINGS_DEPTH}; flatten it")


def _walk(node: yaml.Node | None, name: str, prefix: str) -> Iterator[tuple[str, yaml.Node, str]]:
    """Each setting's dotted key, its value and its place."""
    if node is None or _value(node) is None:
        return
    if not isinstance(node, yaml.MappingNode):
        raise SettingsError(f"{name}:{node.start_mark.line + 1}: expected lines of the form `key: value`")
    for key_node, value_node in node.value:
        key = prefix + str(_value(key_node)).lower()
        looks_like_section = not prefix and isinstance(value_node, yaml.MappingNode) and value_node.value
        if key in _SECTIONS or looks_like_section:
            yield from _walk(value_node, name, f"{key}.")
        else:
            yield key, value_node, f"{name}:{key_node.start_mark.line + 1}"


def _value(node: yaml.Node | None) -> Any:
    """Scalars stay text for pydantic to convert, so that the unit `no` is not taken for false."""
    if node is None or node.tag.endswith(":null"):
        return None
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    return node.value if isinstance(node, yaml.ScalarNode) else {}


def checked_entry(key: str, value: Any, place: str, folder: Path = Path()) -> Entry:
    """Refuses an unknown key, and gives a path or a list its proper form. A relative path starts from `folder`."""
    if key not in DEFAULTS:
        raise SettingsError(f"{place}: there is no setting {key!r}; did you mean {_nearest_key(key)}?")
    if key in PATH_KEYS and isinstance(value, str | Path):
        value = (folder / Path(value).expanduser()).absolute()
    if key == "features.pretrained" and value and isinstance(value, str | Path):
        value = _folder_or_hub_name(str(value), folder)
    if (isinstance(DEFAULTS[key], list) or key == "corpus.speakers") and isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    if key == "corpus.encoding":
        try:
            "a".encode(value)
        except (LookupError, TypeError, ValueError) as error:
            raise SettingsError(f"{place}: {value!r} is not an encoding; try cp1252, latin-1 or utf-16") from error
    return Entry(value, place)


def _folder_or_hub_name(name: str, folder: Path) -> str:
    """A folder's path becomes absolute, which tells it from a name on the hub."""
    path = os.path.abspath(folder / os.path.expanduser(name))  # noqa: PTH100, PTH111 (pathlib keeps `..`, and raises)
    is_hub_name = _HUB_NAME.fullmatch(name) and not os.path.exists(path)  # noqa: PTH110
    return name if is_hub_name else path


def _nearest_key(key: str) -> str:
    """The key that the user most likely meant. The right name in the wrong section comes first."""
    _, _, name = key.rpartition(".")
    same_name = [known for known in DEFAULTS if known.endswith(f".{name}")]
    (nearest,) = difflib.get_close_matches(key, same_name or DEFAULTS, n=1, cutoff=0)
    return nearest


class _ContradictionError(SettingsError):
    """Several settings of a section do not go together."""


def require_valid_values(entries: Entries) -> None:
    """Refuses a value that is wrong by itself. The rules between settings wait until all settings are known."""
    with suppress(_ContradictionError):
        validated(entries)


def validated(entries: Entries) -> Settings:
    """The defaults with these entries, or a refusal that says where the wrong one was given."""
    try:
        return Settings.model_validate(nested({key: entry.value for key, entry in entries.items()}))
    except pydantic.ValidationError as error:
        # A single wrong value, whose location is a section and a name, comes before a section's contradiction.
        problem = max(error.errors(), key=lambda problem: len(problem["loc"][:2]))
        key = ".".join(map(str, problem["loc"][:2]))
        message = problem["msg"].removeprefix("Value error, ")
        cause = message[0].lower() + message[1:]
        if key not in entries:
            raise _ContradictionError(f"{key} settings: {cause}") from error
        raise entries[key].refusal(key, cause) from error
