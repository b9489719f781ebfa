import hashlib
import pickle
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from torchvision.datasets import CIFAR10, MNIST

from evo_coordinator.data import downloads, public
from evo_coordinator.data.idx import read_idx_pair
from evo_shared.errors import FarmError
from evo_shared.protocol.dataset import Split
from tests.coordinator.data.helpers import assert_same, load, refusal, write_idx


@pytest.fixture(scope="module")
def mnist_folder(tmp_path_factory, digits):
    """Files as large as MNIST's, in which the first two pixels give each image's position."""
    folder = tmp_path_factory.mktemp("mnist")
    for prefix, count in ("train", 60_000), ("t10k", 10_000):
        images = np.zeros((count, 28, 28, 1), np.uint8)
        images[:, 0, 0, 0], images[:, 0, 1, 0] = np.divmod(np.arange(count), 256)
        write_idx(folder, prefix, images, np.resize([5, 0, 4, 1, 9, 2, 3, 6, 7, 8], count), ".gz")
    return folder


@pytest.fixture
def taken_for_mnist(mnist_folder, monkeypatch):
    splits = [Split(*read_idx_pair(mnist_folder, prefix)) for prefix in ("train-", "t10k-")]
    known = public.PUBLIC["mnist"]._replace(sha256=public.content_digest(*splits))
    monkeypatch.setitem(public.PUBLIC, "mnist", known)


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def test_the_sample():
    loaded = load("mnist-sample", image_size=(14, 20))
    assert (loaded.public, loaded.sources) == (True, None)
    assert loaded.dataset.train.images.shape == (5000, 14, 20, 1)
    assert np.bincount(loaded.dataset.train.labels[:2500]).tolist() == [250] * 10
    assert loaded.dataset.info.counts["test"] == loaded.dataset.info.counts["validation"]


def test_importing_the_package_loads_no_reader():
    code = "import sys, evo_coordinator.data; print({'PIL', 'torch', 'clevercsv'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.usefixtures("taken_for_mnist")
def test_mnist_is_split_in_file_order(mnist_folder):
    dataset = load("mnist", data_dir=mnist_folder).dataset
    for split, expected in (
        (dataset.train, range(50_000)),
        (dataset.validation, range(50_000, 60_000)),
    ):
        assert (split.images[:, 0, :2, 0] @ [256, 1]).tolist() == list(expected)


@pytest.mark.parametrize("name", ["mnist", "fashion-mnist"])
def test_files_with_the_right_names_and_sizes_are_not_enough(name, mnist_folder):
    assert f"are not {name}: their images or labels differ" in refusal(name, data_dir=mnist_folder)


@pytest.mark.usefixtures("taken_for_mnist")
def test_no_dataset_stands_in_for_another(tmp_path, digits, mnist_folder):
    assert "holds mnist, not kmnist" in refusal("kmnist", data_dir=mnist_folder)
    assert "built in" in refusal("mnist-sample", data_dir=mnist_folder)
    assert "has no train-images-idx3-ubyte" in refusal("mnist", data_dir=tmp_path)
    assert "not a folder" in refusal("mnist", data_dir=tmp_path / "typo")
    write_idx(tmp_path, "train", *digits)
    assert "are not mnist" in refusal("mnist", data_dir=tmp_path)
    assert "fashion-mnist" in refusal("mnsit")


def test_a_download_shows_progress_and_happens_once(mnist_folder, monkeypatch, capfd):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=mnist_folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setattr(MNIST, "mirrors", [f"{address}gone/", address])
        with pytest.raises(FarmError, match=r"could not download mnist.*404.*not the published"):
            load("mnist")
        monkeypatch.setattr(MNIST, "resources", [(f.name, md5(f)) for f in mnist_folder.iterdir()])
        monkeypatch.setattr(downloads, "PROGRESS_SECONDS", 0)
        said = []
        first = load("mnist", progress=said.append).dataset
        server.shutdown()
    assert_same(first, load("mnist").dataset, ["test"])
    size = f"{(mnist_folder / 'train-images-idx3-ubyte.gz').stat().st_size / 1e6:.1f}"
    assert f"train-images-idx3-ubyte.gz: {size} of {size} MB" in said
    assert capfd.readouterr() == ("", "")


def test_a_silent_server_is_a_failure_that_may_pass(monkeypatch, cache_home, tmp_path):
    assert downloads.SILENCE_SECONDS >= 30
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = (
            "from torchvision.datasets import MNIST; from evofarm.commands import coordinator\n"
            "from evo_coordinator.data import downloads; downloads.SILENCE_SECONDS = 0.1\n"
            "from evofarm import wiring; wiring.prepare_farm = lambda *_: (None, None)\n"
            f"MNIST.mirrors = ['http://127.0.0.1:{server.getsockname()[1]}/']\n"
            "coordinator(['start', '--dataset', 'mnist'])"
        )
        ended = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
        )
    assert ended.returncode == 1  # after 2, systemd would not try again
    assert ended.stderr.splitlines()[-1].startswith("Error: could not download mnist")
    assert "timed out" in ended.stderr
    assert not list((cache_home / "downloads").iterdir())


@pytest.mark.parametrize("packed", [None, "cifar-10-python.tar.gz", "cifar-10-python.tar"])
def test_cifar_is_unpickled_only_with_the_published_checksums(packed, tmp_path, monkeypatch):
    folder = tmp_path / CIFAR10.base_folder
    folder.mkdir()
    planes = np.random.default_rng(0).integers(256, size=(30, 3, 32, 32), dtype=np.uint8)
    batch = {"data": planes.reshape(30, -1), "labels": list(range(10)) * 3, "label_names": []}
    for name in "data_batch_1", "test_batch", "batches.meta":
        (folder / name).write_bytes(pickle.dumps(batch))
    checksum = md5(folder / "test_batch")
    if packed:
        assert "has neither cifar-10-python.tar.gz" in refusal("cifar10", data_dir=tmp_path.parent)
        with tarfile.open(tmp_path / packed, "w:gz" if packed.endswith("gz") else "w") as archive:
            archive.add(folder, folder.name)
        shutil.rmtree(folder)
    with monkeypatch.context() as patch:
        patch.setattr(pickle, "loads", lambda *_, **__: pytest.fail("it was unpickled"))
        assert "no complete, unchanged" in refusal("cifar10", data_dir=tmp_path)

    monkeypatch.setattr(CIFAR10, "train_list", [["data_batch_1", checksum]])
    monkeypatch.setattr(CIFAR10, "test_list", [["test_batch", checksum]])
    monkeypatch.setattr(public, "VALIDATION_SIZE", 10)
    dataset = load("cifar10", data_dir=tmp_path if packed else folder).dataset
    np.testing.assert_array_equal(dataset.validation.images, planes[20:].transpose(0, 2, 3, 1))
    if packed:
        assert [path.name for path in tmp_path.iterdir()] == [packed]
        (tmp_path / packed).write_bytes((tmp_path / packed).read_bytes()[:50_000])
        assert "is truncated" in refusal("cifar10", data_dir=tmp_path)
