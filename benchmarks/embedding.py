"""What a pretrained network's features gain over pixels, with two pictures of each person."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import command
from benchmarks.inputs import DATA
from benchmarks.measure import Row

_DESIGN = ("--image-shape", "32x32", "--methods", "lda", "--train-per-class", 2, "--repeats", 10)


def run(tiny: bool) -> Iterator[Row]:
    for name in () if tiny else ("ORL", "Yale"):  # The tests run the network.
        pixels, _ = _searched(name, "--preprocess", "unit_rows")
        features, seconds = _searched(name, "--embed", "facebook/dinov2-small")
        detail = f"{features:.1%} against {pixels:.1%}; the command took {seconds:.0f} s of CPU"
        yield Row(
            f"LDA on DINOv2's features of {name}",
            "points above pixels",
            100 * (features - pixels),
            detail=detail,
        )


def _searched(name: str, *flags: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        usage = command("search", DATA / f"{name}.mat", *_DESIGN, *flags, "--out", folder)
        return json.loads(Path(folder, "summary.json").read_text())["estimate"]["score"], usage.cpu
