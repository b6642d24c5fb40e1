"""The models of the flows' parameters, for the package to offer."""

from dimred_dask.settings.base import Application as Application
from dimred_dask.settings.base import Cluster as Cluster
from dimred_dask.settings.base import Evaluation as Evaluation
from dimred_dask.settings.base import Ingestion as Ingestion
from dimred_dask.settings.exploration import Exploration as Exploration
from dimred_dask.settings.replication import Replication as Replication
from dimred_dask.settings.study import Fitting as Fitting
from dimred_tasks.inbox import Inbox as Inbox
