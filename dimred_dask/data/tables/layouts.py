"""The tables that known tools write. In most, a row is a feature.

A layout is recognised by all the headings that its writer always writes, in any letter case and as
R respells them. Any other table is plain.
"""

import math
import re
from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from dimred_dask.data.names import letters
from dimred_dask.data.tables.numerals import matches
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

_SEQUENCES = ("N.Sequences", "N.Proteotypic.Sequences")
_PEPTIDE_KINDS = ("Razor", "Total", "Unique")
_SPECTRA = tuple(f"{kind} Spectral Count" for kind in _PEPTIDE_KINDS)
_INTENSITIES = tuple(f"{kind} Intensity" for kind in _PEPTIDE_KINDS)
_METABOLITE = (
    "smiles", "inchi", "fragmentation", "modifications", "charge", "retention_time", "taxid",
    "chemical_shift", "multiplicity", "species", "database", "database_version",
    "reliability", "uri",
    "search_engine", "search_engine_score", "smallmolecule_abundance_sub",
    "smallmolecule_abundance_stdev_sub", "smallmolecule_abundance_std_error_sub",
)  # fmt: skip
_MAF = ("database_identifier", "chemical_formula", "metabolite_identification")

_STRANDS = ("unstranded", "forward", "reverse")
_EXPECTED = ("expected_count",)

STAR = Layout("STAR", ("gene",), own_measures=_STRANDS, counts=_STRANDS)
HTSEQ = Layout("HTSeq", ("gene",), own_measures=("count",), counts=("count",))
HTSEQ_OF_SEVERAL = Layout("HTSeq", ("gene",), counts=("",), names_samples=False)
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
        measures=(
            "LFQ intensity {}",
            "Reporter intensity corrected {}",
            "Reporter intensity {}",
            "Intensity {}",
            "iBAQ {}",
        ),
        flags=(
            "Reverse",
            "Decoy",
            "Potential contaminant",
            "Contaminant",
            "Only identified by site",
        ),
        no_sample=r"peptides|(not[ ._])?(corrected|count)[ ._]\d.*",
        zero_is_missing=True,
    ),
    Layout("DIA-NN", ("Precursor.Id", *_DIA_NN), ("Proteotypic", "Precursor.Charge", *_SEQUENCES)),
    Layout("DIA-NN", _DIA_NN, _SEQUENCES),
    Layout("DIA-NN", ("Protein.Group", *_SEQUENCES)),
    Layout("DIA-NN", ("Genes", *_SEQUENCES)),
    Layout(
        "FragPipe",
        ("Protein ID", "Protein", "Entry Name", "Protein Probability"),
        own_measures=(*_INTENSITIES, *_SPECTRA),
        measures=(
            "{} MaxLFQ Intensity",
            "{} Intensity",
            "{} Spectral Count",
            *(f"{{}} MaxLFQ {measure}" for measure in _INTENSITIES),
            *(f"{{}} {measure}" for measure in (*_INTENSITIES, *_SPECTRA)),
        ),
        counts=("Spectral Count", *_SPECTRA),
        no_sample=r"combined|summarized|.*[ ._]maxlfq|(.*[ ._])?(unique|total|razor)",
        samples_after="Indistinguishable Proteins",
        unlisted_features=math.nan,
        zero_is_missing=True,
    ),
    *(
        Layout("Spectronaut", (proteins,), measures=("{} PG.Quantity",), missing=("Filtered",))
        for proteins in ("PG.ProteinGroups", "PG.ProteinAccessions")
    ),
    Layout(
        "MZmine",
        ("row ID", "row m/z", "row retention time"),
        measures=("{} Peak area", "{} Peak height"),
    ),
    Layout(
        "MS-DIAL",
        ("Alignment ID", "Average Mz", "Metabolite name", "MS/MS spectrum"),
        samples_after="MS/MS spectrum",
    ),
    Layout("MetaboLights", ("mass_to_charge", *_MAF), _METABOLITE),
    Layout("MetaboLights", ("chemical_shift", *_MAF), _METABOLITE),
    Layout(
        "MetaPhlAn",
        ("clade_name", "relative_abundance"),
        own_measures=("relative_abundance",),
        unlisted_features=0,
    ),
    Layout(
        "Bracken",
        ("name", "taxonomy_id", "kraken_assigned_reads", "new_est_reads"),
        own_measures=("new_est_reads", "fraction_total_reads"),
        counts=("new_est_reads",),
        unlisted_features=0,
    ),
    Layout("mothur", ("Group", "label", "numOtus"), counts=("",), samples_in="rows"),
    Layout("mothur", ("Group", "label", "numASVs"), counts=("",), samples_in="rows"),
    Layout("PLINK", ("IID", "PAT", "MAT", "SEX"), ("FID", "SID", "PHENOTYPE"), samples_in="rows"),
    Layout("PLINK", ("IID", "FID"), ("SID", "PAT", "MAT"), samples_in="rows"),
    Layout("PLINK", ("SNP", "CHR", "(C)M", "POS", "COUNTED", "ALT")),
    Layout("cBioPortal", ("Hugo_Symbol", "Entrez_Gene_Id")),
    *(
        Layout("genomic ranges", ("", chromosome, "start", "end"), _LOCUS)
        for chromosome in ("chr", "chrom", "chromosome", "seqnames")
    ),
)
_SILAC_CHANNELS = ("l", "m", "h")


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


def recognise(table: Table, measure: str | None, sides: Container[str]) -> Recognised | None:
    """The layout of a table, if it is a known one whose samples are on one of these `sides`."""
    places = {letters(name): at for at, name in reversed(list(enumerate(table.names or [])))}
    for layout in (table.layout,) if table.layout else LAYOUTS:
        has_signature = all(letters(name) in places for name in layout.signature if name)
        if has_signature and layout.samples_in in sides:
            return _recognise_as(layout, table, places, measure)
    return None


def with_its_header(table: Table) -> Table:
    """Give a table the header that STAR or HTSeq leaves out."""
    cells = table.head.text(np.arange(table.width))
    if cells[0].as_py() == "N_unmapped":
        return replace(table, names=["gene", *_STRANDS], layout=STAR, sure_header=True)
    are_counts = np.all(matches(cells, r"^[\d.eE+-]+$").reshape(-1, table.width), axis=0)
    n_samples = max(int(np.argmin([*np.flip(are_counts)[:-1], False])), 1)
    n_attributes = table.width - 1 - n_samples
    names = ["gene", "symbol", *(f"attribute {n + 1}" for n in range(1, n_attributes))]
    names = names[: 1 + n_attributes]
    if n_samples == 1:
        return replace(table, names=[*names, "count"], layout=HTSEQ, sure_header=True)
    layout = replace(HTSEQ_OF_SEVERAL, annotation=tuple(names[1:]))
    names += [f"column {position}" for position in range(len(names), table.width)]
    return replace(table, names=names, layout=layout, sure_header=True)


def _recognise_as(
    layout: Layout, table: Table, places: dict[str, int], wanted: str | None
) -> Recognised:
    def positions(names: tuple[str, ...]) -> list[int]:
        return [places[letters(name)] for name in names if name and letters(name) in places]

    ids = next(iter(positions(layout.signature[:1])), None)
    choices = {}
    for pattern in layout.measures:
        if columns := _columns_of(pattern, table.headings, layout):
            choices[pattern.replace("{}", "").strip()] = columns
    if not choices and (last := positions((layout.samples_after,))):
        choices = _columns_after(last[0], table.names or [])
    if not choices:
        choices = {table.headings[at]: {at: ""} for at in positions(layout.own_measures)}
    if not (choices or layout.own_measures or layout.measures):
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


def _columns_of(pattern: str, headings: list[str], layout: Layout) -> dict[int, str]:
    """Each sample's column of one measure."""
    words = ("(.+)" if word == "{}" else re.escape(word) for word in pattern.split())
    expression = re.compile(r"(?:\[\d+\] )?" + "[ ._]".join(words), re.IGNORECASE)
    columns = {}
    for at, heading in enumerate(headings):
        found = expression.fullmatch(heading)
        if found and not re.fullmatch(layout.no_sample, found[1], re.IGNORECASE):
            columns[at] = found[1]
    if layout.name != "MaxQuant":
        return columns
    totals = _totals(list(map(_spaced, columns.values())), "Reporter" in pattern, headings)
    return {at: name for at, name in columns.items() if _spaced(name) not in totals}


def _totals(names: list[str], are_reporters: bool, headings: list[str]) -> set[str]:
    """Beside `CHANNEL EXPERIMENT`, MaxQuant writes the sums `CHANNEL` and `EXPERIMENT`."""
    pairs = [name.split(" ", 1) for name in names if " " in name]
    if are_reporters:
        return {channel for channel, _ in pairs}
    pairs = [pair for pair in pairs if pair[0] in _SILAC_CHANNELS]
    has_ratios = any(re.match(r"ratio[hm]/?[lm]", letters(heading)) for heading in headings)
    has_sums = any(experiment in names for _, experiment in pairs)
    return {part for pair in pairs for part in pair} if has_ratios or has_sums else set()


def _spaced(name: str) -> str:
    return re.sub(r"[ ._]", " ", name.lower())


def _columns_after(last: int, names: list[str]) -> dict[str, dict[int, str]]:
    """All later columns, less MS-DIAL's last: each class's mean, and then its deviation."""
    later = [(at, name) for at, name in enumerate(names) if at > last and name]
    headings = [name for _, name in later]
    for count in range(len(later) // 3, 0, -1):
        if headings[-count:] == headings[-2 * count : -count]:
            later = later[: -2 * count]
            break
    return {"": dict(later)} if later else {}
