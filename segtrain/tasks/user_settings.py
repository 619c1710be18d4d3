"""The settings that the user gave, and how they combine with a preset and with inherited settings."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segtrain.audio.frontends import FRONT_ENDS
from segtrain.base.errors import SettingsError
from segtrain.base.formatting import one_of
from segtrain.base.progress import Progress
from segtrain.base.settings import DEFAULTS, Settings
from segtrain.base.settings_files import (
    Entries,
    Entry,
    checked_entry,
    file_entries,
    override_entries,
    preset_entries,
    require_valid_values,
    saved_entries,
    validated,
)
from segtrain.tasks.registry import PRESETS, TASKS, task_of
from segtrain.text.languages import language_for


@dataclass(frozen=True)
class Choices:
    """The settings that the user gave for one command, with -c, --set and options such as --lexicon."""

    entries: Entries

    @classmethod
    def of(
        cls, config: str | None = None, overrides: Sequence[str] = (), options: Mapping[str, Any] | None = None
    ) -> "Choices":
        """Collects and checks the user's settings.

        `config` is what `-c` takes, and `overrides` what `--set` takes. `options` are values by dotted key.
        """
        entries = {} if config is None else _config_entries(config)
        for override in overrides:
            entries |= override_entries(override)
        for key, value in (options or {}).items():
            entries[key] = checked_entry(key, value, place=key)
        # A wrong value is refused before any work. Whether values go together depends on what they inherit.
        _require_registered(entries, "task", TASKS)
        _require_registered(entries, "features.front_end", FRONT_ENDS)
        require_valid_values(entries)
        if "text.language" in entries and (tag := entries["text.language"].value):
            language_for(tag)
        return cls(entries)

    @property
    def task(self) -> str | None:
        return self.entries["task"].value if "task" in self.entries else None

    def name_unused(self, settings: Settings, used: Collection[str], user: str, progress: Progress) -> None:
        """Warns of the given settings that are not `used` by the command that `user` names.

        `settings` are these choices, resolved. A setting that only repeats the preset gets no warning.
        """
        plain = validated(preset_entries(settings.task)).flat()
        preset = validated(preset_entries(settings.task, bool(settings.features.pretrained))).flat()
        chosen = settings.flat()
        unused = [key for key in self.entries if key not in used and chosen[key] not in (plain[key], preset[key])]
        if unused:
            progress.warn(f"{user} does not use {', '.join(unused)}")

    def resolve(self, inherited: Settings | None = None, sections: Collection[str] = ()) -> Settings:
        """The full settings: the preset, then the named sections of `inherited` (or all), then the user's choices."""
        return self.resolve_over(saved_entries(inherited, sections) if inherited else {})

    def resolve_over(self, inherited: Entries) -> Settings:
        """As `resolve`, for what is inherited from several places."""
        entries = inherited | self.entries
        if "model.projection" in inherited and entries["model.projection"].value is None:
            entries["model.projection"] = inherited["model.projection"]  # Null leaves it to the training, which chose.
        task_name = entries["task"].value if "task" in entries else str(DEFAULTS["task"])
        is_set = {key for key, entry in entries.items() if entry.value not in (None, False, "false", "", [])}
        is_adapting = "model.dilations" in is_set and "aligner.from_scratch" not in is_set
        preset = preset_entries(task_name, "features.pretrained" in is_set, is_adapting)
        if "train.epochs" in self.entries:  # Whoever names a number of epochs gets them all.
            preset.pop("train.settled_ms", None)
        settings = validated(preset | entries)
        if problem := task_of(settings).problem_with(settings):
            raise SettingsError(f"the settings: {problem}")
        return settings


def _config_entries(config: str) -> Entries:
    if config in TASKS:
        return {"task": Entry(config, f"-c {config}")}
    if config in PRESETS:
        return preset_entries(config)
    path = Path(config)
    if not path.is_file():
        raise SettingsError(f"{path}: there is no such settings file; give a YAML file or one of {', '.join(PRESETS)}")
    return file_entries(path)


def _require_registered(entries: Entries, key: str, table: Collection[str]) -> None:
    names = list(table)  # The value may be a list, which a dictionary cannot look up.
    if key in entries and entries[key].value not in names:
        raise entries[key].refusal(key, f"input should be {one_of(map(repr, names))}")
