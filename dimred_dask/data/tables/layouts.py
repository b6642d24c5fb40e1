"""The tables that known tools write. In each, a row is a feature.

A layout is recognised by all the headings that its writer always writes, in any letter case and as
R respells them. Any other table is plain.
"""

import re
from dataclasses import dataclass, replace

from dimred_dask.data.names import letters
from dimred_dask.data.tables.table import Layout, Table
from dimred_dask.errors import InputError, unknown

# Tallies of reads that belong to no gene: HTSeq's, STAR's, and the lines of featureCounts' summary.
SUMMARY_ROWS = re.compile(
    r"X?__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|no_feature|too_low_aQual|not_aligned|alignment_not_unique"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_[A-Z]\w+"
)


_LOCUS = ("strand", "length", "width", "copies")
_RSEM = ("length", "effective_length", "expected_count"), ("expected_count", "TPM", "FPKM")
_GDC = ("unstranded", "stranded_first", "stranded_second")
_DIA_NN = ("Protein.Group", "Protein.Names", "Genes", "First.Protein.Description")

_STRANDS = ("unstranded", "forward", "reverse")
_EXPECTED = ("expected_count",)

STAR = Layout("STAR", ("gene",), own_measures=_STRANDS, counts=_STRANDS)
HTSEQ = Layout("HTSeq", ("gene",), own_measures=("count",), counts=("count",))
LAYOUTS = (
    Layout("featureCounts", ("Geneid", "Chr", "Start", "End", "Strand", "Length"), counts=("",)),
    Layout(
        "salmon",
        ("Name", "Length", "EffectiveLength", "TPM", "NumReads"),
        own_measures=("NumReads", "TPM"),
        counts=("NumReads",),
    ),
    Layout(
        "kallisto",
        ("target_id", "length", "eff_length", "est_counts", "tpm"),
        own_measures=("est_counts", "tpm"),
        counts=("est_counts",),
    ),
    Layout(
        "RSEM", ("gene_id", "transcript_id(s)", *_RSEM[0]), own_measures=_RSEM[1], counts=_EXPECTED
    ),
    Layout(
        "RSEM", ("transcript_id", "gene_id", *_RSEM[0]), own_measures=_RSEM[1], counts=_EXPECTED
    ),
    Layout(
        "STAR, from the GDC",
        ("gene_id", "gene_name", "gene_type", *_GDC),
        own_measures=(*_GDC, "tpm_unstranded", "fpkm_unstranded", "fpkm_uq_unstranded"),
        counts=_GDC,
    ),
    Layout(
        "MaxQuant",
        ("Protein IDs", "Majority protein IDs"),
        measures=("LFQ intensity {}", "Reporter intensity corrected {}", "Intensity {}", "iBAQ {}"),
        flags=("Reverse", "Potential contaminant", "Contaminant", "Only identified by site"),
        zero_is_missing=True,
    ),
    Layout("DIA-NN", ("Precursor.Id", *_DIA_NN), ("Proteotypic", "Precursor.Charge")),
    Layout("DIA-NN", _DIA_NN, ("N.Sequences", "N.Proteotypic.Sequences")),
    Layout(
        "FragPipe",
        ("Protein ID", "Protein", "Entry Name", "Protein Probability"),
        measures=("{} MaxLFQ Intensity", "{} Intensity", "{} Spectral Count"),
        counts=("Spectral Count",),
        zero_is_missing=True,
    ),
    Layout("Spectronaut", ("PG.ProteinGroups",), measures=("{} PG.Quantity",)),
    Layout("cBioPortal", ("Hugo_Symbol", "Entrez_Gene_Id")),
    *(
        Layout("genomic ranges", ("", chromosome, "start", "end"), _LOCUS)
        for chromosome in ("chr", "chrom", "chromosome", "seqnames")
    ),
)
# Columns that look like a measure of a sample, and are a total or another measure.
_NOT_A_SAMPLE = re.compile(r"(?i)peptides|combined|[LMH]|.*[ .](maxlfq|unique|total|razor)")


@dataclass(frozen=True, eq=False)
class Recognised:
    """A layout, with the positions of its parts in one table."""

    layout: Layout
    ids: int | None
    samples: dict[int, str] | None  # position: name; None if they are the columns that remain
    annotation: list[int]
    flags: list[int]
    notes: tuple[str, ...] = ()
    measure: str = ""

    @property
    def holds_counts(self) -> bool:
        return letters(self.measure) in map(letters, self.layout.counts)


def recognise(table: Table, measure: str | None) -> Recognised | None:
    """The layout of a table with a header, if it is a known one."""
    places = {letters(name): at for at, name in reversed(list(enumerate(table.names or [])))}
    for layout in (table.layout,) if table.layout else LAYOUTS:
        if all(letters(name) in places for name in layout.signature if name):
            return _recognise_as(layout, table, places, measure)
    return None


def with_its_header(table: Table) -> Table:
    """Give a table the header that STAR or HTSeq leaves out."""
    layout = STAR if table.width == 4 else HTSEQ
    symbol = ["symbol"] if table.width == 3 else []
    names = [*layout.signature, *symbol, *layout.own_measures]
    return replace(table, names=names, layout=layout, sure_header=True)


def _recognise_as(
    layout: Layout, table: Table, places: dict[str, int], wanted: str | None
) -> Recognised:
    def positions(names: tuple[str, ...]) -> list[int]:
        return [places[letters(name)] for name in names if name and letters(name) in places]

    ids = next(iter(positions(layout.signature[:1])), None)
    choices = {table.headings[at]: {at: ""} for at in positions(layout.own_measures)}
    for pattern in layout.measures:
        if columns := _columns_of(pattern, table.headings):
            choices[pattern.replace("{}", "").strip()] = columns
    if not (layout.own_measures or layout.measures):
        annotation = positions((*layout.signature[1:], *layout.annotation))
        return Recognised(layout, ids, None, annotation, [])
    if not choices:
        raise InputError(
            f"{table.path} is a table of {layout.name}, but has no column such as "
            f"{layout.measures[0].format('SAMPLE')!r}. Export it with the samples' quantities."
        )
    matching = (name for name in choices if wanted is None or letters(name) == letters(wanted))
    if (measure := next(matching, None)) is None:
        raise InputError(f"{table.path}: {unknown('--matrix', str(wanted), choices)}")
    others = " or ".join(repr(name) for name in choices if name != measure)
    note = f"Read {measure!r} from the table of {layout.name}; --matrix may name {others}."
    annotation = [at for at in range(table.width) if at != ids and at not in choices[measure]]
    notes = (note,) if others and wanted is None else ()
    flags = positions(layout.flags)
    return Recognised(layout, ids, choices[measure], annotation, flags, notes, measure)


def _columns_of(pattern: str, headings: list[str]) -> dict[int, str]:
    words = ("(.+)" if word == "{}" else re.escape(word) for word in pattern.split())
    expression = re.compile(r"(?:\[\d+\] )?" + "[ ._]".join(words), re.IGNORECASE)
    matches = ((at, expression.fullmatch(name)) for at, name in enumerate(headings))
    return {
        at: match[1] for at, match in matches if match and not _NOT_A_SAMPLE.fullmatch(match[1])
    }
