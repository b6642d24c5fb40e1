"""Formats that are known and not read, each with the way out."""

import re

from upath import UPath

from dimred_dask.data.files import extension
from dimred_dask.errors import InputError

_ADAT = "in SomaScan's ADAT format. Write it as CSV, with SomaDataIO in R or somadata in Python"
_RCC = "in NanoString's RCC format. Export the counts of all samples as CSV, from nSolver"
_VCF = "a VCF or BCF file of variants. Write its allele doses with `plink2 --export A`"
_PLINK = "a binary file of genotypes. Write its allele doses with `plink2 --export A`"
_R = "a file of R under another name. End the name in .rds or .RData"
_BY_EXTENSION = {
    (".tar", ".tgz", ".7z", ".rar"): "an archive. Unpack it first",
    (".h5seurat", ".qs", ".fst"): "in a format of an R package. Save the matrix with saveRDS",
    (
        ".pkl",
        ".pickle",
        ".json",
        ".feather",
        ".sav",
        ".dta",
        ".sas7bdat",
    ): "a program's own file. Save it as CSV, Parquet or .h5ad",
    (".cel", ".idat"): "a raw array. Summarise the arrays first, or use GEO's series matrix",
    (".bam", ".sam", ".cram", ".fastq", ".fq"): "reads. Count the reads of each gene first",
    (".mzml", ".mzxml", ".mgf", ".wiff"): "mass spectra. Quantify the peaks or proteins first",
    (".mztab",): "in the mzTab format. Save its table of proteins or molecules as CSV",
    (".fcs",): "in cytometry's FCS format. Export the events, or each gate's share, as CSV",
    (".qzv",): "a visualisation of QIIME 2. Give the feature table's .qza",
    (".pdf", ".docx"): "a document. Save its table as CSV",
    (".cls",): "a file of labels. Give it as --labels, beside the GCT file",
    (".adat",): _ADAT,
    (".rcc",): _RCC,
    (".vcf", ".bcf"): _VCF,
    (".pgen", ".bgen"): _PLINK,
}
_BY_START = {
    rb"\^(DATABASE|DATASET|SERIES|SAMPLE|PLATFORM) ?=": (
        "in GEO's SOFT format. Download the study's series matrix from its GEO page instead"
    ),
    rb"\0\0[\x08-\x0e][\x01-\x04]\0": (
        "in the IDX format of MNIST. Convert it to .npy, for instance with the package idx2numpy"
    ),
    rb"(!Checksum.*\s+)?\^HEADER": _ADAT,
    rb"<Header>": _RCC,
    rb"##fileformat=VCF": _VCF,
    rb"\x6c\x1b[\x00-\x21]": _PLINK,
    rb"RD[AX][23]\n|X\n\0\0\0[\x02\x03]": _R,
    rb"\x89HDF": "an HDF5 file. End its name in that of its format, such as .h5ad, .loom or .biom",
    rb"\x1f\x8b": "compressed. End its name in .gz; or if R saved it, in .rds or .RData",
    rb"PK\x03\x04": "a zip archive. End its name in that of its format, such as .xlsx or .zip",
}


def refuse_by_name(path: UPath) -> None:
    for extensions, advice in _BY_EXTENSION.items():
        if extension(path) in extensions:
            raise InputError(
                f"{path}: a {extension(path)} file cannot be read as data. It is {advice}."
            )


def refuse_by_start(path: UPath, start: bytes) -> None:
    for pattern, advice in _BY_START.items():
        if re.match(pattern, start.removeprefix(b"\xef\xbb\xbf")):
            raise InputError(f"{path} cannot be read: it is {advice}.")
