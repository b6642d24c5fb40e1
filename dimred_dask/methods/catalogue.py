"""The methods. To add one, write its file and list it here."""

from dimred_dask.methods.base import Method
from dimred_dask.methods.dagda import DAGDA, DAGDNE, DNE, SLDA
from dimred_dask.methods.elastic_net import ElasticNetSelector
from dimred_dask.methods.l1lda import L1LDA
from dimred_dask.methods.laplacian import SRCFS, LaplacianScore
from dimred_dask.methods.lda import LDA
from dimred_dask.methods.locality import LPP, NPE, UDP
from dimred_dask.methods.low_rank import LowRankScore
from dimred_dask.methods.mcfs import MCFS
from dimred_dask.methods.pca import PCA
from dimred_dask.methods.ridge import WeightedRidge
from dimred_dask.methods.rssdaie import RSLDA, RSSDAIE
from dimred_dask.methods.sflfda import LFDA, SFLFDA
from dimred_dask.methods.simple_scores import FisherScore, RandomSelection, VarianceScore
from dimred_dask.methods.sparse_pca import CSPCA, ISPCA, SPCA
from dimred_dask.methods.sparse_score import SparseScore
from dimred_dask.methods.ssda import SDA, SSDA
from dimred_dask.methods.udfs import UDFS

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
    "elasticnet": ElasticNetSelector,
    "random": RandomSelection,
}
