"""What a user waits for, in units of the time that importing scikit-learn and pandas takes."""

import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from sklearn.datasets import load_iris

from benchmarks.measure import Row

_UNIT = ["-c", "import sklearn.linear_model, pandas"]
_DIMRED = ["-m", "dimred_flows.cli"]
_IRIS = [*_DIMRED, "search", "iris.csv", "--methods", "lda"]
# Each has --out added. The model that `apply` takes comes from the first.
_COMMANDS = {
    "Search of iris with lda, recorded": (_IRIS, 6),
    "The same with --no-tracking": ([*_IRIS, "--no-tracking"], 2.5),
    "Labelling those 150 rows": ([*_DIMRED, "apply", "warm", "iris.csv"], 1.5),
    "The README's first command": ([*_DIMRED, "search", "sample:digits"], 12),
}


def run(tiny: bool) -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        iris = load_iris(as_frame=True).frame.rename(columns={"target": "label"})
        iris.to_csv(f"{folder}/iris.csv", index=False)
        # The very first run creates Prefect's database, and compiles the loops if none has.
        first = _seconds([*_IRIS, "--out", "warm", *["--no-tracking"] * tiny], folder)
        commands = list(_COMMANDS.items())[2:3] if tiny else _COMMANDS.items()
        for number, (work, (command, target)) in enumerate(commands):
            pairs = [
                (
                    _seconds([*command, "--out", f"{number}-{n}.csv"], folder),
                    _seconds(_UNIT, folder),
                )
                for n in range(1 if tiny else 3)
            ]
            seconds, unit = map(median, zip(*pairs, strict=True))
            detail = f"{seconds:.1f} s; the unit is {unit:.2f} s; the first run took {first:.0f} s"
            rows.append(Row(work, "wall time in units", seconds / unit, None, target, detail))
    return rows


def _seconds(arguments: list[str], folder: str) -> float:
    environment = {name: value for name, value in os.environ.items() if "PREFECT" not in name}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # The unit's packages have theirs.
    environment["PREFECT_HOME"] = f"{folder}/prefect"
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, check=True
    )
    return time.perf_counter() - start
