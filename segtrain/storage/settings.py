"""Loads settings from presets, YAML files and overrides, and says where a wrong one stands."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, get_args

import pydantic
import yaml

from segtrain.base import limits
from segtrain.base.errors import SegtrainError, SettingsError
from segtrain.base.settings import Settings, Task
from segtrain.storage.files import read_text

PRESETS = get_args(Task)
_DEFAULTS = Settings().flat()
_SECTIONS = {key.split(".")[0] for key in _DEFAULTS if "." in key}
_PATHS = ("text.lexicon", "aligner.corrected", "decode.arpa")
_VERBATIM = ("text.punctuation", "text.letters")  # On the command line, YAML would trip over these.

_Entries = dict[str, tuple[Any, str]]
"""From a dotted key to its value and its place."""


@dataclass(frozen=True)
class Choices:
    """What the user asked for: a preset or a file, and values that override it."""

    entries: _Entries

    @classmethod
    def of(
        cls, config: str | None = None, overrides: Sequence[str] = (), options: Mapping[str, Any] | None = None
    ) -> "Choices":
        entries: _Entries = {}
        if config in PRESETS:
            entries["task"] = config, f"-c {config}"
        elif config is not None:
            entries = _from_file(Path(config))
        for override in overrides:
            entries |= _from_override(override)
        entries |= {key: _checked(key, value, key, Path()) for key, value in (options or {}).items()}
        choices = cls(entries)
        choices.resolve()
        return choices

    def resolve(self, inherited: Settings | None = None, *sections: str) -> Settings:
        """The task's preset, then the named sections of `inherited` (or all of it), then the user's choices."""
        kept = inherited.flat() if inherited else {}
        entries: _Entries = {
            key: (value, "the saved settings")
            for key, value in kept.items()
            if not sections or key.split(".")[0] in sections
        }
        entries |= self.entries
        task = entries.get("task", ("aligner",))[0]
        preset = resources.files("segtrain_configs") / f"{task if task in PRESETS else 'aligner'}.yaml"
        return _validated(_from_yaml(preset.read_text("utf-8"), preset.name, Path()) | entries)


def to_yaml(settings: Settings) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), allow_unicode=True, sort_keys=False)


def _from_file(path: Path) -> _Entries:
    if not path.is_file():
        raise SettingsError(f"{path}: there is no such settings file; give a YAML file or one of {', '.join(PRESETS)}")
    try:
        return _from_yaml(read_text(path, limits.SETTINGS_BYTES, None), str(path), path.parent)
    except SegtrainError as error:
        raise SettingsError(str(error)) from error


def _from_override(override: str) -> _Entries:
    key, equals, text = (part.strip() for part in override.partition("="))
    place = f"--set {key}"
    if not equals:
        raise SettingsError(f"{place}: expected section.key=value, as in train.epochs=10")
    verbatim = key in _VERBATIM or (key in _PATHS and text != "null")
    return {key: _checked(key, text if verbatim else _value(_compose(text, place)), place, Path())}


def _from_yaml(text: str, name: str, folder: Path) -> _Entries:
    entries: _Entries = {}
    for key, node, place in _walk(_compose(text, name), name, ""):
        if key in entries:
            raise SettingsError(f"{place}: {key} is set twice; remove one")
        entries[key] = _checked(key, _value(node), place, folder)
    return entries


def _compose(text: str, name: str) -> yaml.Node | None:
    """Only nodes are built, never objects."""
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.SETTINGS_DEPTH:
                raise SettingsError(
                    f"{name}: it is nested deeper than the limit of {limits.SETTINGS_DEPTH}; flatten it"
                )
            if isinstance(event, yaml.AliasEvent):
                raise SettingsError(f"{name}: YAML aliases (*name) are not read; write the value out")
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "a control character")
        remedy = "indent with spaces, not tabs" if "\\t" in problem else "check the indentation and quotes"
        raise SettingsError(
            f"{name}{f':{mark.line + 1}' if mark else ''}: not valid YAML ({problem}); {remedy}"
        ) from error
    return node


def _walk(node: yaml.Node | None, name: str, prefix: str) -> Iterator[tuple[str, yaml.Node, str]]:
    if node is None or _value(node) is None:
        return
    if not isinstance(node, yaml.MappingNode):
        raise SettingsError(f"{name}:{node.start_mark.line + 1}: expected lines of the form `key: value`")
    for key_node, value in node.value:
        key = prefix + str(_value(key_node)).lower()
        if key in _SECTIONS or (not prefix and isinstance(value, yaml.MappingNode) and value.value):
            yield from _walk(value, name, f"{key}.")
        else:
            yield key, value, f"{name}:{key_node.start_mark.line + 1}"


def _value(node: yaml.Node | None) -> Any:
    """Scalars stay text for pydantic to convert, so that the unit `no` is not taken for false."""
    if node is None or node.tag.endswith(":null"):
        return None
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    return node.value if isinstance(node, yaml.ScalarNode) else {}


def _checked(key: str, value: Any, place: str, folder: Path) -> tuple[Any, str]:
    if key not in _DEFAULTS:
        same_name = [known for known in _DEFAULTS if known.endswith("." + key.rpartition(".")[2])]
        nearest = difflib.get_close_matches(key, same_name or _DEFAULTS, 1, 0)[0]
        raise SettingsError(f"{place}: there is no setting {key!r}; did you mean {nearest}?")
    if key in _PATHS and isinstance(value, str | Path):
        value = (folder / Path(value).expanduser()).absolute()
    if isinstance(_DEFAULTS[key], list) and isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    if key == "corpus.encoding":
        try:
            "a".encode(value)
        except (LookupError, TypeError, ValueError) as error:
            raise SettingsError(f"{place}: {value!r} is not an encoding; try cp1252, latin-1 or utf-16") from error
    return value, place


def _validated(entries: _Entries) -> Settings:
    nested: dict[str, Any] = {}
    for key, (value, _) in entries.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Settings.model_validate(nested)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key, cause = ".".join(map(str, problem["loc"][:2])), problem["msg"].removeprefix("Value error, ")
        if key not in entries:
            raise SettingsError(f"{key or 'the'} settings: {cause}") from error
        value, place = entries[key]
        raise SettingsError(f"{place}: {key} cannot be {str(value)[:60]!r}: {cause[0].lower()}{cause[1:]}") from error
