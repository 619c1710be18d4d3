"""What the report of a run shows."""

from pathlib import Path
from typing import Any

from matplotlib.ticker import MaxNLocator

from segtrain.base.wording import duration
from segtrain.stages.report import media
from segtrain.storage import runs

_CURVES = {
    "loss": "training loss",
    "validation_cer": "validation CER (%)",
    "validation_wer": "validation WER (%)",
    "validation_word_accuracy": "validation word accuracy (%)",
    "validation_average_precision": "validation average precision",
}
_MOST_POINTS = 2_000


def content(folder: Path, record: runs.RunRecord) -> dict[str, Any]:
    summary, history = record.summary or {}, []
    if summary:
        history = summary["history"]
    elif (folder / runs.CHECKPOINT).is_file():
        history = runs.load_arrays(folder / runs.CHECKPOINT)[1]["history"]
    facts = [("task", record.settings.task), ("dataset", record.dataset)]
    facts += [("state", "finished" if summary else "not finished; train --resume goes on")]
    if history:
        facts += [("training", f"{len(history)} epochs in {duration(history[-1]['seconds'])}")]
    if summary:
        facts += [("device", summary["device"]), ("examples", f"{summary['examples']:,}")]
        facts += [("kept", f"epoch {summary['best']['epoch']}")]
        facts += [(_CURVES[name], value) for name, value in summary["best"].items() if name in _CURVES]
    sections: dict[str, list[tuple[str, object]]] = {}
    for key, value in record.settings.flat().items():
        if "." in key:
            sections.setdefault(key.split(".")[0], []).append(
                (key.split(".")[1], "none" if value in (None, "", []) else value)
            )
    kept = summary["best"]["epoch"] if summary else None
    charts = [(_CURVES[name], _curve(history, name, kept)) for name in _CURVES if history and name in history[-1]]
    return {"facts": facts, "charts": charts, "sections": sections, "aligned": summary.get("aligned")}


def _curve(history: list[dict[str, float]], name: str, kept: int | None) -> str:
    figure, axes = media.new_chart("epoch", _CURVES[name])
    rows = history[:: 1 + len(history) // _MOST_POINTS]
    axes.plot([row["epoch"] for row in rows], [row[name] for row in rows], color=media.INK, marker=".")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if kept:
        axes.axvline(kept, color=media.ACCENT, linestyle="--", linewidth=1, label="kept")
        axes.legend(frameon=False)
    return media.chart_url(figure)
