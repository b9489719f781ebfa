import pytest

from benchmarks.onnx_alone import picture_sets, trained
from evo_coordinator.data import load_dataset

NAMES = ["=1+1", "<script>", "zwölf", "0.50", "007", "a b", "g", "h", "i", "j"]


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(root / "cache"))
        return picture_sets(root, load_dataset("mnist-sample"), 1500, NAMES)


@pytest.fixture(
    scope="session",
    params=["grey dense", "grey rnn", "grey lstm", "colour lstm dense", "colour dense rnn"],
)
def model(request, pictures, tmp_path_factory):
    """A really trained network, with 1,000 test files."""
    data, *kinds = request.param.split()
    return trained(kinds, pictures[data], tmp_path_factory.mktemp("run"))
