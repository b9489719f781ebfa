import pytest

from evo_coordinator.data import load_dataset


@pytest.fixture(autouse=True)
def cache_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    return home / "evofarm"


@pytest.fixture(scope="session")
def digits():
    """200 real images, twenty of each digit, and their labels."""
    images, labels = load_dataset("mnist-sample").dataset.train
    images.flags.writeable = labels.flags.writeable = False
    return images[:200], labels[:200]
