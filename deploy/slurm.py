"""Run a Dask scheduler here, with workers as Slurm jobs that come and go with the work.

Needs `pip install ".[slurm]"`, and the DASK_DISTRIBUTED__COMM__TLS__ variables of
docs/operations.md. Queue and account are dask-jobqueue's own settings, such as
DASK_JOBQUEUE__SLURM__QUEUE.
"""

import getpass
import os
import signal
import socket
import subprocess
import sys
import time
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, Namespace
from contextlib import suppress

from dask_jobqueue import SLURMCluster
from distributed import Security

# Keep freed memory for the next NumPy temporary, and in one heap for all threads.
_PROLOGUE = [
    "export MALLOC_ARENA_MAX=1 MALLOC_TRIM_THRESHOLD_=134217728 MALLOC_MMAP_THRESHOLD_=33554432",
    "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES=[]",  # Those pages would ask for no password.
]
# Status pages ask for no certificate, so they stay on each machine's loopback.
_LOOPBACK = "127.0.0.1:0"
_LOOK_SECONDS = 15  # Slurm's controller is shared by everyone.


def parse_arguments() -> Namespace:
    parser = ArgumentParser(description=__doc__, formatter_class=ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--jobs", type=int, default=4, help="the most Slurm jobs at once")
    add("--cores", type=int, default=8, help="cores, and so workers, in each job")
    add("--memory", default="32GiB", help="the memory of each job")
    walltime = os.environ.get("DASK_JOBQUEUE__SLURM__WALLTIME", "04:00:00")
    add("--walltime", default=walltime, help="of each job; one that ends is replaced")
    add("--host", default=socket.gethostname(), help="this machine, as compute nodes know it")
    add("--port", type=int, default=8786, help="the scheduler's port")
    add("--interface", help="the network that workers listen on, such as ib0; by default all")
    return parser.parse_args()


def start_cluster(arguments: Namespace, security: Security) -> SLURMCluster:
    interface = ["--interface", arguments.interface] if arguments.interface else []
    cluster = SLURMCluster(
        cores=arguments.cores,
        processes=arguments.cores,
        memory=arguments.memory,
        walltime=arguments.walltime,
        security=security,
        job_script_prologue=_PROLOGUE,
        worker_extra_args=["--dashboard-address", _LOOPBACK, "--no-dashboard", *interface],
        scheduler_options={
            "host": arguments.host,
            "port": arguments.port,
            "dashboard_address": _LOOPBACK,
            "preload": "dimred_dask.blocks.access",  # The password is that of ~/.dimred.
        },
    )
    # Our tasks are short, so ask for jobs eagerly, and keep them through five idle minutes.
    cluster.adapt(
        maximum_jobs=arguments.jobs, target_duration="100ms", interval="1s", wait_count=300
    )
    return cluster


def forget_ended_jobs(cluster: SLURMCluster) -> None:
    """Dask goes on counting an ended job of several workers, and so would never replace it."""
    submitted = {name: job.job_id for name, job in dict(cluster.workers).items() if job.job_id}
    if not submitted:
        return
    asking = ["squeue", "--noheader", "--format=%i", f"--user={getpass.getuser()}"]
    queue = subprocess.run(asking, capture_output=True, text=True)
    ended = [name for name, number in submitted.items() if number not in queue.stdout.split()]
    if ended and queue.returncode == 0:
        cluster.sync(cluster.scale_down, ended)


def main() -> None:
    arguments, security = parse_arguments(), Security(require_encryption=True)
    if not (security.tls_ca_file and security.tls_scheduler_cert and security.tls_worker_cert):
        sys.exit("Set the DASK_DISTRIBUTED__COMM__TLS__ variables; see docs/operations.md.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), start_cluster(arguments, security) as cluster:
        print(f"{cluster.job_script()}\n# Dashboard: {cluster.dashboard_link}")
        print(f"# Scheduler: {cluster.scheduler_address}", flush=True)
        while True:
            time.sleep(_LOOK_SECONDS)
            forget_ended_jobs(cluster)


if __name__ == "__main__":
    main()
