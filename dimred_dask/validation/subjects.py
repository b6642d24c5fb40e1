"""Find the patients, donors or animals that a sheet names, where nobody has said which column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dimred_dask.data.dataset import Dataset
from dimred_dask.data.headings import names_specimens, names_subjects
from dimred_dask.data.names import folded
from dimred_dask.validation.copies import joined

SAMPLE_IDS = "the sample ids"

# Under a heading such as `patient`, these say whether the sample is of one, and not of which.
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "patient", "control", "case", "healthy"}
_NOBODY = ("unknown", "n/a", "none", "missing", "-")
_REPLICATE = r"^(.*\d.*?)[-_. ](?:rep|r|replicate)?\d{1,2}$"  # 309_1 is a sample of mouse 309.
_TCGA_PATIENT = r"^(tcga[-.]\w\w[-.]\w{4})[-.]"
_MANY_PEOPLE = 10


@dataclass(frozen=True, eq=False)
class Subjects:
    column: str  # or SAMPLE_IDS
    codes: np.ndarray
    names: np.ndarray  # as that column has them
    is_guessed: bool = False  # from the stems of ids that are all different

    @property
    def wording(self) -> str:
        return self.column if self.column == SAMPLE_IDS else f"the column {self.column!r}"


def find_subjects(data: Dataset, y: np.ndarray | None) -> Subjects | None:
    """None if no subject has two samples, or if the subjects are the classes, as in faces."""
    names = [name for name in data.columns if names_subjects(name)]
    names = names or [name for name in data.columns if names_specimens(name)]
    texts = {name: _tidied(data.columns[name]) for name in names}
    if data.sample_ids is not None and not pd.Index(data.sample_ids).is_unique:
        texts[SAMPLE_IDS] = pd.Series(data.sample_ids, dtype=object)
    found = {}
    for name, text in texts.items():
        if _repeats(text) and not _is_the_label(name, text, data, y):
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


def tell_the_label(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether a sample's subject all but gives its class, with classes weighed equally."""
    known = pd.DataFrame({"subject": codes, "label": y})[y >= 0]
    n_classes = known["label"].nunique()
    shares = known.value_counts() / known["label"].value_counts()
    score = shares.groupby("subject").max().sum() / n_classes
    return bool(score - 1 / n_classes > 0.8 * (1 - 1 / n_classes))


def _tidied(text: np.ndarray) -> pd.Series:
    codes, names = pd.factorize(text)
    spelt = [None if folded(name) in _NOBODY else folded(name) for name in names]
    return pd.Series(np.array([*spelt, None], dtype=object)[codes], dtype=object)


def _repeats(text: pd.Series) -> bool:
    return not text.dropna().is_unique


def _codes(text: pd.Series) -> np.ndarray:
    """A sample of no known subject stands alone."""
    codes = pd.factorize(text)[0]
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _is_the_label(name: str, text: pd.Series, data: Dataset, y: np.ndarray | None) -> bool:
    if _ANSWERS.issuperset(text.dropna().unique()):
        return True
    if y is None or data.labels is None:
        return False
    if name == data.origin.roles.get("label"):
        return True
    pairs = pd.DataFrame({"subject": text, "label": data.labels}).dropna().drop_duplicates()
    if not (pairs["subject"].is_unique and pairs["label"].is_unique):
        return False
    are_pictures = data.image_shape is not None or data.origin.network is not None
    are_spelt_alike = (pairs["subject"].map(folded) == pairs["label"].map(folded)).all()
    return are_pictures or are_spelt_alike or len(pairs) >= _MANY_PEOPLE
