"""The public data sets: what each file is called, where it comes from, and reading it."""

from dataclasses import dataclass, replace

import numpy as np
from upath import UPath

from dimred_dask.blocks.matrix import Matrix
from dimred_dask.data.reading import read
from dimred_dask.errors import InputError
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.paths import is_sample
from dimred_dask.validation.class_sizes import require_labels


@dataclass(frozen=True)
class PublicSet:
    name: str
    file: str  # in the data folder, or sample:NAME
    shape: tuple[int, int]
    origin: str = ""  # completes "Get it from"

    def path(self, folder: UPath) -> str:
        return self.file if is_sample(self.file) else str(folder / self.file)

    def is_in(self, folder: UPath) -> bool:
        return is_sample(self.file) or (folder / self.file).exists()

    def load(self, folder: UPath) -> Samples:
        path = self.path(folder)
        samples = Samples.of(read(path))
        require_labels(samples, path, "a replication")
        X = samples.matrix.read()
        if not np.isfinite(X).all() or not samples.target.known.all():
            raise InputError(f"{path} lacks some values or labels. Get it from {self.origin}.")
        return replace(samples, matrix=Matrix.holding(X))


def _uci(title: str) -> str:
    return (
        f"archive.ics.uci.edu, under {title}, and save it with a header row and the class in a "
        "column called label"
    )


_SKFEATURE = "github.com/jundongl/scikit-feature, in skfeature/data"

IRIS = PublicSet("Iris", "sample:iris", (150, 4))
DIGITS = PublicSet("Digits", "sample:digits", (1797, 64))
WINE = PublicSet("Wine", "sample:wine", (178, 13))

WAVEFORM = PublicSet(
    "Waveform", "waveform.csv", (5000, 21), _uci("Waveform Database Generator (Version 1)")
)
IONOSPHERE = PublicSet("Ionosphere", "ionosphere.csv", (351, 34), _uci("Ionosphere"))
RICE = PublicSet("Rice", "rice.csv", (3810, 7), _uci("Rice (Cammeo and Osmancik)"))
WBC = PublicSet(
    "WBC",
    "wbc.csv",
    (683, 9),
    _uci("Breast Cancer Wisconsin (Original)") + ", less the id column and the incomplete rows",
)

GLIOMA = PublicSet("GLIOMA", "GLIOMA.mat", (50, 4434), _SKFEATURE)
ALLAML = PublicSet("ALLAML", "ALLAML.mat", (72, 7129), _SKFEATURE)
COLON = PublicSet("colon", "colon.mat", (62, 2000), _SKFEATURE)
PROSTATE = PublicSet("Prostate-GE", "Prostate-GE.mat", (102, 5966), _SKFEATURE)
LUNG = PublicSet("LUNG", "lung.mat", (203, 3312), _SKFEATURE)

YALE = PublicSet("Yale", "Yale.mat", (165, 1024), _SKFEATURE)
ORL = PublicSet("ORL", "ORL.mat", (400, 1024), _SKFEATURE)
PIE = PublicSet(
    "PIE",
    "PIE.mat",
    (2856, 1024),
    "github.com/louloupiano/PCPSNMF (CMU PIE, pose 27), and transpose fea to have samples in rows",
)
COIL100 = PublicSet(
    "COIL-100",
    "COIL100_32x32_derived.mat",
    (7200, 1024),
    "Columbia University's COIL-100 images: make each grey and 32 x 32, and save the pixels as "
    "fea and the object numbers as gnd",
)
