import hashlib
import pickle
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from torchvision.datasets import CIFAR10, MNIST

from evo_coordinator.data import public
from tests.data.helpers import assert_same, load, refusal, write_idx


@pytest.fixture(scope="module")
def mnist_folder(tmp_path_factory, digits):
    """Files as large as MNIST's, in which the first two pixels give each image's position."""
    folder = tmp_path_factory.mktemp("mnist")
    for prefix, count in ("train", 60_000), ("t10k", 10_000):
        images = np.zeros((count, 28, 28, 1), np.uint8)
        images[:, 0, 0, 0], images[:, 0, 1, 0] = np.divmod(np.arange(count), 256)
        write_idx(folder, prefix, images, np.resize([5, 0, 4, 1, 9, 2, 3, 6, 7, 8], count), ".gz")
    return folder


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


def test_mnist_is_split_in_file_order(mnist_folder):
    dataset = load("mnist", data_dir=mnist_folder).dataset
    for split, expected in (
        (dataset.train, range(50_000)),
        (dataset.validation, range(50_000, 60_000)),
    ):
        assert (split.images[:, 0, :2, 0] @ [256, 1]).tolist() == list(expected)


def test_no_dataset_stands_in_for_another(tmp_path, digits, mnist_folder):
    assert "holds mnist, not kmnist" in refusal("kmnist", data_dir=mnist_folder)
    assert "built in" in refusal("mnist-sample", data_dir=mnist_folder)
    assert "has no train-images-idx3-ubyte" in refusal("mnist", data_dir=tmp_path)
    assert "not a folder" in refusal("mnist", data_dir=tmp_path / "typo")
    write_idx(tmp_path, "train", *digits)
    assert "are not mnist" in refusal("mnist", data_dir=tmp_path)
    assert "fashion-mnist" in refusal("mnsit")


def test_a_download_is_quiet_and_happens_once(mnist_folder, monkeypatch, capfd):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=mnist_folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        assert "could not download mnist" in refusal("mnist")  # the checksums differ
        monkeypatch.setattr(MNIST, "resources", [(f.name, md5(f)) for f in mnist_folder.iterdir()])
        first = load("mnist").dataset
        server.shutdown()
    assert_same(first, load("mnist").dataset, ["test"])
    assert capfd.readouterr() == ("", "")


def test_a_silent_server_gives_one_line(monkeypatch, cache_home):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(public, "SILENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setattr(MNIST, "mirrors", [f"http://127.0.0.1:{server.getsockname()[1]}/"])
        assert "(timed out)" in refusal("mnist")
    assert socket.getdefaulttimeout() is None
    assert not list((cache_home / "downloads").iterdir())


def test_cifar_is_unpickled_only_with_the_published_checksums(tmp_path, monkeypatch):
    folder = tmp_path / CIFAR10.base_folder
    folder.mkdir()
    planes = np.random.default_rng(0).integers(256, size=(30, 3, 32, 32), dtype=np.uint8)
    batch = {"data": planes.reshape(30, -1), "labels": list(range(10)) * 3, "label_names": []}
    for name in "data_batch_1", "test_batch", "batches.meta":
        (folder / name).write_bytes(pickle.dumps(batch))
    assert "no complete, unchanged" in refusal("cifar10", data_dir=tmp_path)

    checksum = md5(folder / "test_batch")
    monkeypatch.setattr(CIFAR10, "train_list", [["data_batch_1", checksum]])
    monkeypatch.setattr(CIFAR10, "test_list", [["test_batch", checksum]])
    monkeypatch.setitem(CIFAR10.meta, "md5", checksum)
    monkeypatch.setattr(public, "VALIDATION_SIZE", 10)
    dataset = load("cifar10", data_dir=folder).dataset
    np.testing.assert_array_equal(dataset.validation.images, planes[20:].transpose(0, 2, 3, 1))
