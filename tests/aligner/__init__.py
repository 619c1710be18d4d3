from segtrain.aligner import AlignerTask
from segtrain.aligner.parameters import Parameters
from segtrain.tasks.registry import TASKS


def use_parameters(monkeypatch, **groups):
    """Has the commands train and align with an aligner that is given these parameters."""
    monkeypatch.setitem(TASKS, AlignerTask.name, AlignerTask(Parameters(**groups)))
