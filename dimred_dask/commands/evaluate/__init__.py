"""`dimred evaluate`: external validation of a saved model."""

from dimred_dask.commands.base import Command, Deferred
from dimred_dask.settings.model_use import Evaluation

COMMAND = Command(
    "evaluate",
    "external validation: score a saved model on a labelled cohort",
    Evaluation,
    Deferred("evaluate.run", "run"),
    position=5,
    kind="evaluation",
    is_quick=True,
    redraw=Deferred("evaluate.result", "EvaluationResult.redraw"),
)
