"""What a test does when this machine lacks something that it needs."""

import os
import shutil

import pytest


def missing(reason):
    """Skip the test; in CI, where everything is provided, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed; see .ci/system-packages.")
