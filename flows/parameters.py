"""The models of the flows' parameters, for the package to offer."""

from dimred_dask.jobs.exploration import Exploration as Exploration
from dimred_dask.jobs.settings import Application as Application
from dimred_dask.jobs.settings import Cluster as Cluster
from dimred_dask.jobs.settings import Evaluation as Evaluation
from dimred_dask.jobs.settings import Ingestion as Ingestion
from dimred_dask.jobs.study import Fitting as Fitting
from dimred_dask.replication.settings import Replication as Replication
from dimred_tasks.inbox import Inbox as Inbox
