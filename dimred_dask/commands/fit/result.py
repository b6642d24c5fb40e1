"""What `dimred fit` shows."""

from dataclasses import dataclass
from typing import Any

from upath import UPath

from dimred_dask.commands.base import Result
from dimred_dask.model.chain import feature_table
from dimred_dask.model.model import Model
from dimred_dask.report.digest import Alarm, Digest, Illustration, Link, Note, Paragraph
from dimred_dask.report.tables import top_features
from dimred_dask.report.wording import settings_text


@dataclass(frozen=True, eq=False)
class FitResult(Result):
    model: Model
    folder: UPath

    def digest(self) -> Digest:
        model = self.model
        found = model.diagnostics
        settings = settings_text(model.params) or "default settings"
        widths = f"{model.n_features:,} features to {len(model._extent.centre):,}"
        blocks: Digest = [Paragraph(f"Fitted {model.method}: {widths}, with {settings}.")]
        blocks += map(Alarm, found["alarms"])
        blocks += map(Note, found["notes"])
        if "n_iter" in found:
            ending = "converged" if found["converged"] else "stopped at max_iter"
            blocks.append(Paragraph(f"The solver {ending} after {found['n_iter']} iterations."))
        blocks.append(Illustration("Convergence", self._convergence))
        if model._ranked is not None:
            blocks.append(top_features(feature_table(model)))
            blocks.append(Link("Ranking", self.folder / "features.csv"))
        return [*blocks, Link("Model", self.folder)]

    def _convergence(self) -> Any:
        from dimred_dask.report.convergence import convergence

        return convergence({self.model.method: self.model.diagnostics})
