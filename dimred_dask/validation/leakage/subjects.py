"""Find the patients, donors or animals that a sheet names, where nobody has said which column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import Dataset
from dimred_dask.data.names import folded
from dimred_dask.data.samples.headings import (
    describe_the_samples,
    names_specimens,
    names_subjects,
    words_of,
)
from dimred_dask.targets.target import Target
from dimred_dask.validation.leakage.copies import joined

SAMPLE_IDS = "the sample ids"

_NOBODY = ("unknown", "n/a", "none", "missing", "-")
_REPLICATE = r"^(.*\d.*?)[-_. ](?:rep|r|replicate)?\d{1,2}$"  # 309_1 is a sample of mouse 309.
_TCGA_PATIENT = r"^(tcga[-.]\w\w[-.]\w{4})[-.]"
_MANY_PEOPLE = 10
_MOSTLY = 0.75
_IN_A_STUDY = {"patient", "donor", "animal", "mouse"}  # Nobody trains a model to recognise those.


@dataclass(frozen=True, eq=False)
class Subjects:
    column: str  # or SAMPLE_IDS
    codes: np.ndarray
    names: np.ndarray  # as that column has them
    is_guessed: bool = False  # from the stems of ids that are all different

    @property
    def wording(self) -> str:
        return self.column if self.column == SAMPLE_IDS else f"the column {self.column!r}"


def find_subjects(data: Dataset, *, uses_labels: bool) -> Subjects | None:
    """None if no subject has two samples, or if the subjects are the classes, as in faces."""
    names = [name for name in data.columns if names_subjects(name)]
    if all(pd.Series(data.columns[name]).nunique() < 2 for name in names):
        names = [name for name in data.columns if names_specimens(name)] or names
    texts = {name: _tidied(data.columns[name]) for name in names}
    if data.sample_ids is not None and not pd.Index(data.sample_ids).is_unique:
        ids = pd.Series(data.sample_ids, dtype=object)
        texts[SAMPLE_IDS] = ids.where(ids != "")
    found = {}
    for name, text in texts.items():
        if _repeats(text) and not _is_the_label(name, text, data, uses_labels):
            found[name] = _codes(text)
    if found:
        first = next(iter(found))
        return Subjects(first, joined(*found.values()), texts[first].to_numpy())
    for name in filter(names_subjects, texts):
        stems = texts[name].str.extract(_REPLICATE, expand=False)
        if texts[name].is_unique and stems.notna().all() and _repeats(stems):
            return Subjects(name, _codes(stems), stems.to_numpy(), is_guessed=True)
    if data.sample_ids is not None and str(data.sample_ids[0]).upper().startswith("TCGA"):
        patients = _tidied(data.sample_ids).str.extract(_TCGA_PATIENT, expand=False)
        if _repeats(patients):
            return Subjects(SAMPLE_IDS, _codes(patients), patients.to_numpy())
    return None


def tell_the_label(codes: np.ndarray, target: Target) -> bool:
    """Whether a sample's subject all but gives its class, with classes weighed equally."""
    known = pd.DataFrame({"subject": codes, "label": target.strata})[target.known]
    n_classes = known["label"].nunique()
    shares = known.value_counts() / known["label"].value_counts()
    score = shares.groupby("subject").max().sum() / n_classes
    return bool(score - 1 / n_classes > 0.8 * (1 - 1 / n_classes))


def _tidied(text: np.ndarray) -> pd.Series:
    codes, names = pd.factorize(text)
    spelt = [None if folded(name) in _NOBODY else folded(name) for name in names]
    tidy = pd.Series(np.array([*spelt, None], dtype=object)[codes], dtype=object)
    return tidy.ffill() if _heads_blocks(codes) else tidy


def _heads_blocks(codes: np.ndarray) -> bool:
    """Whether each name stands once, above empty cells, as merged cells are exported."""
    named = np.flatnonzero(codes >= 0)
    if len(named) < 2 or named[0] != 0 or codes.max() + 1 < len(named):
        return False
    return bool(np.mean(np.diff(named) > 1) > _MOSTLY)


def _repeats(text: pd.Series) -> bool:
    return not text.dropna().is_unique


def _codes(text: pd.Series) -> np.ndarray:
    """A sample of no known subject stands alone."""
    codes = pd.factorize(text)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _is_the_label(name: str, text: pd.Series, data: Dataset, uses_labels: bool) -> bool:
    if describe_the_samples(text.dropna().unique()):
        return True
    if not uses_labels or data.labels is None:
        return False
    if name == data.origin.roles.get("label"):
        return True
    pairs = pd.DataFrame({"subject": text, "label": data.labels}).dropna().drop_duplicates()
    if not (pairs["subject"].is_unique and pairs["label"].is_unique):
        return False
    are_pictures = data.image_shape is not None or data.origin.network is not None
    are_spelt_alike = (pairs["subject"].map(folded) == pairs["label"].map(folded)).all()
    are_people = len(pairs) >= _MANY_PEOPLE and not _IN_A_STUDY.intersection(words_of(name).split())
    return are_pictures or are_spelt_alike or are_people
