import os
import signal

import platformdirs
import pytest

from tests.support.lab import Lab, results

# Tests have cache folders of their own, and each would compile the trainer's kernels again.
os.environ.setdefault("NUMBA_CACHE_DIR", platformdirs.user_cache_dir("evofarm"))
# Tests run side by side, and OpenMP's threads would spin while they wait for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A script's background job ignores SIGINT, and so would every program that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def lab(tmp_path):
    """Programs here train with the scripted trainer."""
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def real_lab(tmp_path):
    """Programs here are the installed ones, and train real networks."""
    with Lab(tmp_path, scripted=False) as lab:
        yield lab


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The trials of `lab.search()` when nothing goes wrong."""
    with Lab(tmp_path_factory.mktemp("undisturbed")) as lab:
        lab.search("--workers", 1).ends()
        assert not lab.status().retries
        return results(lab.run)


@pytest.fixture
def victim(undisturbed):
    """A job in the middle of that search."""
    return undisturbed[8][2]
