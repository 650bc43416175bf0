import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# The suite runs one worker a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of MNIST files and other labs' traces, which are not in the repository."""
    folder = os.environ.get("THZBENCH_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("THZBENCH_TEST_DATA does not name the folder of outside test data")
    return Path(folder)
