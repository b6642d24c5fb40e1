"""The methods. To add one, write its file and list it here."""

from dimred_dask.methods.core.base import Method
from dimred_dask.methods.fisher.lda import LDA
from dimred_dask.methods.fisher.pca import PCA
from dimred_dask.methods.fisher.sflfda import LFDA, SFLFDA
from dimred_dask.methods.graph.dagda import DAGDA, DAGDNE, DNE, SLDA
from dimred_dask.methods.graph.locality import LPP, NPE, UDP
from dimred_dask.methods.linear.elastic_net import ElasticNetSelector
from dimred_dask.methods.linear.pls import PLS
from dimred_dask.methods.linear.ridge import WeightedRidge
from dimred_dask.methods.scores.laplacian import SRCFS, LaplacianScore
from dimred_dask.methods.scores.low_rank import LowRankScore
from dimred_dask.methods.scores.simple_scores import (
    CorrelationScore,
    FisherScore,
    RandomSelection,
    VarianceScore,
)
from dimred_dask.methods.scores.sparse_score import SparseScore
from dimred_dask.methods.sparse_regression.mcfs import MCFS
from dimred_dask.methods.sparse_regression.sparse_pca import CSPCA, ISPCA, SPCA
from dimred_dask.methods.sparse_regression.udfs import UDFS
from dimred_dask.methods.subclass.l1lda import L1LDA
from dimred_dask.methods.subclass.rssdaie import RSLDA, RSSDAIE
from dimred_dask.methods.subclass.ssda import SDA, SSDA

METHODS: dict[str, type[Method]] = {
    "rssdaie": RSSDAIE,
    "rslda": RSLDA,
    "ssda": SSDA,
    "sda": SDA,
    "l1lda": L1LDA,
    "dagda": DAGDA,
    "slda": SLDA,
    "dagdne": DAGDNE,
    "dne": DNE,
    "lpp": LPP,
    "npe": NPE,
    "udp": UDP,
    "sflfda": SFLFDA,
    "lfda": LFDA,
    "lda": LDA,
    "pca": PCA,
    "ridge": WeightedRidge,
    "pls": PLS,
    "ispca": ISPCA,
    "cspca": CSPCA,
    "spca": SPCA,
    "udfs": UDFS,
    "mcfs": MCFS,
    "srcfs": SRCFS,
    "lowrank": LowRankScore,
    "laplacian": LaplacianScore,
    "sparse": SparseScore,
    "variance": VarianceScore,
    "fisher": FisherScore,
    "correlation": CorrelationScore,
    "elasticnet": ElasticNetSelector,
    "random": RandomSelection,
}
