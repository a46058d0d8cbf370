import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def require(found, reason):
    """Skip on a user's machine when something outside the project is missing. In CI that is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


@pytest.fixture(scope="session")
def reference_data():
    return Path(require(os.environ.get("SIM_REFERENCE_DATA"), "SIM_REFERENCE_DATA does not name the reference data"))
