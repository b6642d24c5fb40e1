"""Run the benchmarks, and print their rows as Markdown. A wrong answer stops the run."""

import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks.parts import COMPARING, PARTS, print_rows


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument(
        "--tiny", action="store_true", help="compare answers on small inputs; time nothing"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    print("| Work | Measure | Figure | Target | Detail |\n|---|---|---|---|---|", flush=True)
    if options.tiny:  # No time is read, so two parts can run at once.
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            list(pool.map(partial(print_rows, tiny=True), options.parts or COMPARING))
    else:
        for part in options.parts or PARTS:
            start = time.monotonic()
            print_rows(part, tiny=False)
            print(f"{part} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
