"""Prefect tasks: the named steps of our flows. Internal.

Prefect reads its settings when it is imported, so they are set here, ahead of any module that
imports it. What the user has exported wins.
"""

import os
import re

PREFECT_DEFAULTS = {
    # Nothing phones home.
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # The first start of the embedded server creates its database.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    # Never below 1: it is cut to a whole number, and 0 spins a core.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    # A study may list 200,000 grid values, and Prefect's own limit is 512 KiB.
    "PREFECT_SERVER_API_MAX_PARAMETER_SIZE": str(2**26),
    # Prefect's log handler would otherwise print Dask's every INFO line.
    "DASK_LOGGING__DISTRIBUTED": "error",
}

for _name, _value in PREFECT_DEFAULTS.items():
    os.environ.setdefault(_name, _value)

# A proxy would be asked for its own loopback, and so be sent the record of every run.
if any(os.environ[_name] for _name in os.environ if re.fullmatch("(?i)(http|ws|all)_proxy", _name)):
    _exempt = os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(",")
    _exempt = _exempt if "*" in _exempt else [*filter(None, _exempt), "127.0.0.1", "localhost"]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(dict.fromkeys(_exempt))
