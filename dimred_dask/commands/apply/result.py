"""What `dimred apply` shows, and its flow returns."""

from dataclasses import dataclass, field
from typing import Any

from dimred_dask.commands.base import Result
from dimred_dask.report.digest import Alarm, Digest, Link, Note, Paragraph, ResultTable, Verdict
from dimred_dask.report.wording import external_validation_sentences
from dimred_dask.storage.paths import locate


@dataclass(frozen=True)
class Applied(Result):
    out: str
    n_samples: int
    class_counts: dict[str, int]
    notes: list[str]
    scores: dict[str, Any] | None = None  # as in an evaluation's summary, if labels were named
    alarms: list[str] = field(default_factory=list)
    unit: str = "samples"  # or groups
    model: str = ""  # the folder of the one that was used

    def digest(self) -> Digest:
        rows = [{"predicted": name, self.unit: f"{n:,}"} for name, n in self.class_counts.items()]
        blocks: Digest = [ResultTable("predictions", rows), *map(Alarm, self.alarms)]
        if self.scores:
            blocks.append(Verdict(external_validation_sentences(self.scores)))
        blocks += map(Note, self.notes)
        wrote = Paragraph(f"Wrote {self.n_samples:,} {self.unit} to {self.out}")
        return [*blocks, Link("Model", locate(self.model)), wrote]
