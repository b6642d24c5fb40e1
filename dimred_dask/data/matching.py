"""Finding names in another list, where a tool has rewritten one side."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimred_dask.data.names import positions_of

Names = Sequence[str] | np.ndarray
Key = Callable[[str], str]

# What aligners, counters and instruments add to a sample's name.
_FILE_ENDINGS = re.compile(
    r"(?i)([._-]?(Aligned|ReadsPerGene)[._].*|\.rna_seq\.augmented_star_gene_counts.*"
    r"|([._-](sorted|sort|markdup|dedup|htseq|featurecounts|counts?|genes|isoforms|results|quant"
    r"|abundance)|\.(bam|sam|cram|cel|fastq|fq|raw|mzml|dia|d|wiff|txt|tsv|csv|tab|out|sf|gz"
    r"|bz2|xz|pgm|png|jpe?g|tiff?|bmp|gif))+)$"
)
_WORD = re.compile(r"[^\W_]+")
_TCGA = re.compile(r"(?i)TCGA[-._]\w\w[-._]\w{4}")
_MAX_WORDS = 40
_MAX_PATHS = 100_000


@dataclass(frozen=True, eq=False)
class Match:
    """Where each wanted name is, or -1."""

    positions: np.ndarray
    how: tuple[str, ...] = ()  # each completes "matched ...", with an example
    clash: tuple[str, ...] = ()  # names that would match, but not one to one

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.positions >= 0))


def match_samples(wanted: Names, known: Names) -> Match:
    """Match ids as they are; else as R or Excel rewrites them; else by the name in a longer one."""
    match = Match(positions_of(wanted, known))
    for how, key in (("as R rewrites names", _as_in_r), ("without leading zeros", _unpadded)):
        match = _extended(match, wanted, known, how, key)
    if match.count or match.clash or max(len(wanted), len(known)) > _MAX_PATHS:
        return match
    if all(_TCGA.match(names[0]) for names in (wanted, known) if len(names)):
        length = min(len(name) for name in (*wanted, *known) if _TCGA.match(name))
        return _extended(
            match, wanted, known, "by the barcodes' start", lambda n: _words(n)[:length]
        )
    match = _extended(match, wanted, known, "by their file names", lambda n: _words(file_stem(n)))
    return match if match.count else _by_containing(wanted, known)


def match_features(wanted: Names, known: Names) -> Match:
    """Match names as they are; else without an accession's version; else as R rewrites them."""
    match = Match(positions_of(wanted, known))
    for how, key in (("without their versions", _unversioned), ("as R rewrites names", _as_in_r)):
        match = _extended(match, wanted, known, how, key)
    return match


def file_stem(path: str) -> str:
    """A file's name without its folders, and without what tools add to a sample's name."""
    name = re.split(r"[/\\]", path)[-1]
    return _FILE_ENDINGS.sub("", name) or name.partition(".")[0]


def _extended(match: Match, wanted: Names, known: Names, how: str, key: Key) -> Match:
    """Pair the names that are left on both sides, if their keys are equal and unique."""
    if not len(left := np.flatnonzero(match.positions < 0)):
        return match
    spare = np.setdiff1d(np.flatnonzero(~pd.Index(known).duplicated()), match.positions)
    if not len(spare):
        return match
    places: dict[str, list[int]] = {}
    for position in spare.tolist():
        places.setdefault(key(known[position]), []).append(position)
    pairs = [(at, place) for at in left.tolist() for place in places.get(key(wanted[at]), ())]
    return _paired(match, wanted, known, how, pairs)


def _paired(
    match: Match, wanted: Names, known: Names, how: str, pairs: list[tuple[int, int]]
) -> Match:
    if not pairs:
        return match
    named = pd.DataFrame([(wanted[at], known[place]) for at, place in pairs]).drop_duplicates()
    for side in (0, 1):
        if len(shared := named[named[side].duplicated(keep=False)]):
            shared = shared[shared[side] == shared[side].iloc[0]]
            return Match(match.positions, match.how, (shared[side].iloc[0], *shared[1 - side]))
    positions = match.positions.copy()
    (at, place) = np.transpose(pairs)
    positions[at] = place
    example = f"{how} ({wanted[at[0]]!r} is {known[place[0]]!r})"
    return Match(positions, (*match.how, example), match.clash)


def _by_containing(wanted: Names, known: Names) -> Match:
    nothing = Match(np.full(len(wanted), -1))
    how = "by the name within a longer one"
    if pairs := _contained(wanted, known):
        return _paired(nothing, wanted, known, how, pairs)
    firsts = ~pd.Index(known).duplicated()
    pairs = [(at, place) for place, at in _contained(known, wanted) if firsts[place]]
    return _paired(nothing, wanted, known, how, pairs)


def _contained(long: Names, short: Names) -> list[tuple[int, int]]:
    """For each long name, the longest short ones that are a run of its words."""
    places = {_words(name): at for at, name in reversed(list(enumerate(short)))}
    places = {key: at for key, at in places.items() if re.search(r"[a-z]|\d{4}", key)}
    lengths = sorted({key.count("-") + 1 for key in places}, reverse=True)
    pairs = []
    for position, name in enumerate(long):
        words = _words(_FILE_ENDINGS.sub("", name)).split("-")[-_MAX_WORDS:]
        for length in lengths:
            runs = ("-".join(words[at : at + length]) for at in range(len(words) - length + 1))
            if found := {places[run] for run in runs if run in places}:
                pairs += [(position, place) for place in found]
                break
    return pairs


def _words(name: str) -> str:
    return "-".join(_WORD.findall(name.lower()))


def _as_in_r(name: str) -> str:
    """What `make.names` gives."""
    dotted = re.sub(r"[^\w.]", ".", name)
    return dotted if re.match(r"[^\W\d_]|\.(?!\d)", name) else f"X{dotted}"


def _unpadded(name: str) -> str:
    return name.lstrip("0") or name if name.isdecimal() else name


def _unversioned(name: str) -> str:
    return re.sub(r"^(ENS[A-Z]*\d{6,}|[NX][MRP]_\d+)\.\d+", r"\1", name)
