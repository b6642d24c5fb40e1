"""The models of the flows' parameters, for the package to offer."""

from dimred_dask.settings.cluster import Cluster as Cluster
from dimred_dask.settings.exploration import Exploration as Exploration
from dimred_dask.settings.job import Ingestion as Ingestion
from dimred_dask.settings.model_use import Application as Application
from dimred_dask.settings.model_use import Evaluation as Evaluation
from dimred_dask.settings.model_use import Inbox as Inbox
from dimred_dask.settings.replication import Replication as Replication
from dimred_dask.settings.study import Fitting as Fitting
