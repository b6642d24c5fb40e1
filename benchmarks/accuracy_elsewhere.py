"""The default search on four sets that are unlike gene data: tall, or with many classes."""

from benchmarks.accuracy import score_row, searched
from benchmarks.inputs import DATA
from benchmarks.measure import Row

_SETS = ["sample:digits", DATA / "waveform.csv", DATA / "ORL.mat", DATA / "COIL20.mat"]


def run(tiny: bool) -> list[Row]:
    rows = []
    for data in ["sample:iris"] if tiny else _SETS:
        own = searched(data)
        floor = own["baseline_score"] - 0.5 if "baseline_score" in own else None
        rows.append(score_row(str(data).rpartition("/")[2], own, at_least=floor))
    return rows
