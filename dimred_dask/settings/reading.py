"""The settings that say how an input is read."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from dimred_dask.errors import InputError
from dimred_dask.settings.base import Settings
from dimred_dask.settings.fields import Flag, PathText, as_list
from dimred_dask.storage.paths import data_stem, locate

MAX_IMAGE_PIXELS = 2048 * 2048
NONE = "none"  # for an option that would otherwise be settled by the data
COVARIATE = "covariate "  # A covariate's role is this and its number.

WHERE = "where "  # and so is that of a column in `where`
MAX_ASSAYS = 50

Column = str | int


def parse_image_shape(text: str) -> tuple[int, int]:
    """Read `HEIGHTxWIDTH`."""
    match = re.fullmatch(r"\s*(\d+)\s*[x\N{MULTIPLICATION SIGN},*]\s*(\d+)\s*", text, re.IGNORECASE)
    if match is None or not 0 < int(match[1]) * int(match[2]) <= MAX_IMAGE_PIXELS:
        raise InputError(
            f"The image shape {text!r} must be a height and a width, like 32x32, of 1 to "
            f"{MAX_IMAGE_PIXELS:,} pixels in all."
        )
    return int(match[1]), int(match[2])


def condition(text: str) -> tuple[str, str]:
    """The two sides of COLUMN=VALUE."""
    column, _, value = text.partition("=")
    return column.strip().strip("'\""), value.lstrip("=").strip().strip("'\"")


class Assay(Settings):
    """One of several matrices, and where it is read otherwise than the rest."""

    data: PathText
    preprocess: Annotated[list[str], BeforeValidator(as_list)] | None = None
    matrix: str | None = None
    samples_in: Literal["rows", "columns"] | None = None
    id_column: Column | None = None
    features_from: Column | None = None
    drop_columns: list[Column] | None = None
    missing_values: list[str] | None = None
    duplicate_features: Literal["error", "sum", "mean", "max"] | None = None
    long: list[Column] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None


def assay_name(text: object) -> str:
    """As it stands in the names of features and of steps."""
    return "_".join(re.findall(r"[^\W_]+", str(text).lower())) or "matrix"


def named_assays(given: Any) -> Any:
    """A table for each name, from paths, from NAME=PATH, or from a mapping."""
    if isinstance(given, str | list | tuple):
        pairs = [_named_path(str(path)) for path in as_list(given)]
        if len(dict(pairs)) < len(pairs):  # as in rna/matrix.csv and protein/matrix.csv
            pairs = [(f"{locate(path).parent.name}_{name}", path) for name, path in pairs]
    elif isinstance(given, dict):
        pairs = list(given.items())
    else:
        return given
    tables = {assay_name(n): t if isinstance(t, dict | Assay) else {"data": t} for n, t in pairs}
    if not len(tables) == len(pairs) <= MAX_ASSAYS:
        raise InputError(
            f"Give at most {MAX_ASSAYS} matrices, each under a name of its own, as in --assays "
            "rna=a.csv,protein=b.csv."
        )
    return tables


def _named_path(text: str) -> tuple[str, str]:
    named = re.fullmatch(r"\s*(\w[\w -]*)=(.+)", text)
    if named and not os.path.exists(text):
        return named[1], named[2].strip()
    return data_stem(text), text


class ReadOptions(Settings):
    """How to read an input. A column is a name, in any letter case, or a position from 0."""

    _flag_group = "reading the input"

    labels: Annotated[str | None, Flag("FILE")] = Field(
        default=None, description="A sample sheet, a CLS file, or a file with one label a line."
    )
    unlisted: Literal["drop", "keep"] = Field(
        default="drop",
        description="What becomes of samples that the sheet does not list; keep makes them "
        "unlabelled.",
    )
    label_column: Column | None = Field(
        default=None,
        description="The column of classes, measures or survival times; by default the one called "
        "label or class.",
    )
    group_column: Column | None = Field(
        default=None,
        description="The column whose samples must stay in one fold; by default one that names a "
        "patient, donor or animal. Or none.",
    )
    id_column: Column | None = Field(default=None, description="The column of sample ids.")
    fold_column: Column | None = Field(
        default=None, description="The column that assigns each sample to a fold."
    )
    drop_columns: Annotated[
        list[Column], Field(description="Columns or features to leave out.")
    ] = []
    missing_values: Annotated[
        list[str], Field(description="Further codes for a missing value or label, such as -999.")
    ] = []
    samples_in: Literal["rows", "columns"] | None = Field(
        default=None, description="Whether the samples are the file's rows or its columns."
    )
    long: Annotated[list[Column] | None, Flag("SAMPLE,FEATURE,VALUE")] = Field(
        default=None,
        description="The three columns of a long table, which has a row for each value.",
    )
    header: Annotated[bool, Flag(help="The table has no row of names.")] = Field(
        default=True, description="Whether a table starts with a row of column names."
    )
    memberships: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        description="Soft labels: a table of each sample's membership of each class.",
    )
    matrix: Annotated[str | None, Flag("NAME")] = Field(
        default=None,
        description="Which sheet, layer, variable or measure to read, such as TPM.",
    )
    duplicate_features: Literal["error", "sum", "mean", "max"] = Field(
        default="error", description="What to do with features that share a name."
    )
    image_shape: str | None = Field(
        default=None,
        description="Height and width, like 32x32: marks rows as images, or resizes images.",
    )
    decimal: Annotated[Literal[".", ","] | None, Flag("MARK")] = Field(
        default=None,
        description="The decimal mark, a period or a comma, where the numbers leave it in doubt.",
    )
    similar_labels: Literal["error", "merge", "keep"] = Field(
        default="error",
        description="What to do with labels that differ only in case or a final period.",
    )

    features_from: Annotated[Column | None, Flag("COLUMN")] = Field(
        default=None, description="The column that names the features, such as symbol."
    )
    encoding: str | None = Field(
        default=None, description="Of text files, such as cp1252 or utf-16; by default UTF-8."
    )
    embed: Annotated[str | None, Flag("MODEL")] = Field(
        default=None,
        description="A network, on Hugging Face or in a folder, whose features replace pictures.",
    )

    where: Annotated[list[str], Flag("COLUMN=VALUE[,VALUE]", repeated=True)] = Field(
        default=[], description="Take only the samples with one of these values; may be repeated."
    )
    classes: Annotated[list[str], Flag("A,B")] = Field(
        default=[], description="Take only these classes; case=A+B,control=C merges some."
    )
    assays: Annotated[
        dict[str, Assay],
        BeforeValidator(named_assays, json_schema_input_type=str | list[str] | dict[str, Any]),
        Flag("NAME=FILE,..."),
    ] = Field(default={}, description="Several matrices of the same samples, joined by id.")

    def _where_roles(self) -> dict[str, Column]:
        return {f"{WHERE}{number}": condition(text)[0] for number, text in enumerate(self.where)}

    def _wants_labels(self) -> bool:
        """Whether a sheet must say which of its columns holds the labels."""
        return True

    def _is_ungrouped(self) -> bool:
        """Whether the user has said that every sample is independent."""
        return isinstance(self.group_column, str) and self.group_column.strip().lower() == NONE

    def _other_roles(self) -> dict[str, Column]:
        """Further columns that a job needs to know of each sample, and that are no features."""
        return {}

    @field_validator("labels", "memberships", "embed", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, os.PathLike) or hasattr(value, "fs") else value

    @field_validator("drop_columns", mode="before")
    @classmethod
    def _one_column_as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | int) else value

    @field_validator("where", mode="before")
    @classmethod
    def _conditions(cls, value: Any) -> Any:
        texts = _pairs_as_text(value, ",") if isinstance(value, dict) else value
        texts = [texts] if isinstance(texts, str) else texts or []
        for text in texts if isinstance(texts, list | tuple) else ():
            if not all(condition(str(text))) or condition(str(text))[0].endswith(("!", "<", ">")):
                raise InputError(f"--where {text!r} must read COLUMN=VALUE, as in stage=I,II.")
        return texts

    @field_validator("classes", mode="before")
    @classmethod
    def _contrast(cls, value: Any) -> Any:
        items = _pairs_as_text(value, "+") if isinstance(value, dict) else as_list(value or [])
        return [str(item).strip() for item in items] if isinstance(items, list | tuple) else items

    @field_validator("long", mode="before")
    @classmethod
    def _three_columns(cls, value: Any) -> Any:
        columns = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
        if isinstance(columns, list | tuple) and len(columns) != 3:
            raise InputError(
                "--long takes three columns: those of the sample, the feature and the value."
            )
        return columns

    @field_validator("missing_values", mode="before")
    @classmethod
    def _codes_as_text(cls, value: Any) -> Any:
        codes = value.split(",") if isinstance(value, str) else value
        if not isinstance(codes, list | tuple):
            codes = [codes]
        texts = (f"{code:g}" if isinstance(code, float) else str(code).strip() for code in codes)
        return [text for text in texts if text]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise InputError(
                f"Unknown encoding {name!r}. Try utf-8, cp1252, latin-1 or utf-16."
            ) from None
        return name

    @field_validator("image_shape", mode="before")
    @classmethod
    def _canonical_shape(cls, value: Any) -> str | None:
        if value is None:
            return None
        text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        return "{}x{}".format(*parse_image_shape(text))


def _pairs_as_text(table: dict, joint: str) -> list[str]:
    lists = {key: v if isinstance(v, list | tuple | set) else [v] for key, v in table.items()}
    return [f"{key}={joint.join(map(str, values))}" for key, values in lists.items()]
