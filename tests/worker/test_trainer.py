"""Whole jobs, on bars whose row gives their class."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import Mock, patch

import msgspec
import numpy as np
import pytest
import safetensors.torch
import torch

from evo_shared.protocol.architecture import Architecture, Augmentation, ConvLayer, HiddenLayer
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.job import Job, Rung, Trained
from evo_worker.engines.base import Step
from evo_worker.models.cnn import Network
from evo_worker.training.trainer import TorchTrainer
from tests.worker.gpus import GPUS, gpu_named
from tests.worker.networks import small

UNPOOLED = (ConvLayer(4, 3, "relu", 1), ConvLayer(8, 3, "relu", 4))  # has dense gradients
WIDE = small(
    conv=(ConvLayer(8, 3, "relu", 2, norm=True), ConvLayer(8, 3, "relu", 1, True, residual=True)),
    fc=(),
    optimizer="adamw",
    schedule="one-cycle",
    weight_decay=0.1,
    label_smoothing=0.1,
    augmentation=Augmentation(shift=0.05, rotate=5, zoom=0.05, flip="horizontal"),
)


def bars(count: int, seed: int, brightness: int = 100, shares: Any = None) -> Split:
    random = np.random.default_rng(seed)
    labels = random.choice(3, count, p=shares)
    images = random.integers(0, 150, (count, 18, 13, 3), np.uint8)
    images[np.arange(count), 2 + 6 * labels] += np.uint8(brightness)
    return Split(images, labels)


class Bench:
    def __init__(self, trainer: TorchTrainer, folder: Path, *splits: Split) -> None:
        self.trainer, self.file = trainer, folder / "data.npz"
        self.data = Dataset.of(("top", "middle", "bottom"), *splits)
        self.digest = self.data.save(self.file)

    def train(
        self, architecture: Architecture, beat: Callable[[], None] = lambda: None, **changes: Any
    ) -> Trained:
        """Without the seconds, which are all that may differ between two runs."""
        options = {"epochs": 3, "stop_epoch": 3, "fraction": 1.0, "seed": 1} | changes
        job = Job(architecture, self.digest, self.data.info.shape, **options)
        outcome, weights = self.trainer.train(job, str(self.file), beat)
        assert outcome.seconds > 0
        return Trained(msgspec.structs.replace(outcome, seconds=0.0, scoring_seconds=0.0), weights)


@pytest.fixture(scope="module", params=["cpu", *GPUS])
def trainer(request: pytest.FixtureRequest) -> Iterator[TorchTrainer]:
    if request.param == "cpu":
        yield TorchTrainer("cpu")
        return
    with (
        gpu_named(request.param) as gpu,
        patch("evo_worker.training.trainer._engine", lambda *_: gpu()),
    ):
        yield TorchTrainer(request.param)


@pytest.fixture
def bench(trainer: TorchTrainer, tmp_path: Path) -> Bench:
    return Bench(trainer, tmp_path, bars(410, 0), bars(230, 1), bars(90, 2, brightness=30))


@pytest.mark.parametrize(
    "architecture",
    [small("dense", 0.5), small("rnn"), small("lstm"), small(conv=UNPOOLED)],
    ids=Architecture.describe,
)
def test_a_network_learns(bench: Bench, architecture: Architecture) -> None:
    outcome, weights = bench.train(architecture)
    assert outcome.error is not None
    assert outcome.error < 0.05
    assert outcome.curve == (outcome.error,)
    assert outcome.losses[2] < outcome.losses[0] < 1.2
    assert (outcome.test_error, outcome.test_predictions, weights) == (None, None, None)
    assert outcome.device
    assert outcome.torch == torch.__version__


def test_the_stored_weights_give_the_reported_predictions(bench: Bench) -> None:
    architecture, info = small("lstm", 0.5), bench.data.info
    outcome, weights = bench.train(architecture, weights=True, test=True)
    assert weights
    assert outcome.test_predictions
    network = Network(architecture, info.shape).eval()
    network.load_state_dict(safetensors.torch.load(weights))
    images = (torch.from_numpy(bench.data.test.images) - torch.tensor(info.mean)) / torch.tensor(
        info.std
    )
    predicted = network(images.permute(0, 3, 1, 2)).argmax(1).numpy()
    assert np.array_equal(np.frombuffer(outcome.test_predictions, "<u2"), predicted)
    assert outcome.test_error == pytest.approx(np.mean(predicted != bench.data.test.labels))
    assert len(outcome.curve) == 3


def test_asking_for_more_outputs_or_fewer_epochs_leaves_the_training_the_same(bench: Bench) -> None:
    architecture = small("lstm", 0.5, conv=(ConvLayer(8, 3, "relu", 10),))  # one time step
    losses = bench.train(architecture).outcome.losses
    assert bench.train(architecture, weights=True, test=True).outcome.losses == losses
    assert bench.train(architecture, stop_epoch=2).outcome.losses == losses[:2]


def test_a_result_depends_on_the_seed_and_on_nothing_beside_it(bench: Bench) -> None:
    architectures = [small("rnn", 0.5), small("lstm", 0.5), small("dense", 0.5, conv=UNPOOLED)]
    state = torch.get_rng_state()
    alone = [bench.train(architecture, weights=True) for architecture in architectures]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda a: bench.train(a, weights=True), architectures))
    assert together == alone
    assert bench.train(architectures[0], weights=True, seed=2).weights != alone[0].weights
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(("fraction", "steps"), [(0.5, 9), (1e-9, 1)])
def test_every_step_of_the_fraction_beats(bench: Bench, fraction: float, steps: int) -> None:
    def beats(epochs: int) -> int:
        calls: list[None] = []
        bench.train(small(), lambda: calls.append(None), fraction=fraction, stop_epoch=epochs)
        return len(calls)

    assert beats(2) - beats(1) == steps
    assert beats(1) > steps


def test_a_beat_can_cancel(bench: Bench) -> None:
    def cancel() -> None:
        raise InterruptedError

    with pytest.raises(InterruptedError):
        bench.train(small(), cancel)


@pytest.mark.parametrize("conv", [(ConvLayer(8, 3, "linear", 2),), UNPOOLED])
def test_a_diverging_network_stops_in_its_first_epoch(
    bench: Bench, conv: tuple[ConvLayer, ...]
) -> None:
    fc = (HiddenLayer("dense", 16, "linear", "l2", 0),)
    architecture = small(conv=conv, fc=fc, optimizer="sgd", learning_rate=1e9)
    outcome, weights = bench.train(architecture, weights=True)
    assert (outcome.status, outcome.error, weights) == ("diverged", None, None)
    assert "epoch 1" in outcome.detail


def test_running_out_of_memory_is_a_memory_error(bench: Bench) -> None:
    with pytest.raises(MemoryError):
        bench.train(small(fc=(HiddenLayer("dense", 2**50, "relu", "none", 0),)))


def test_the_balanced_metric_weighs_the_classes_that_are_present_alike(
    trainer: TorchTrainer, tmp_path: Path
) -> None:
    train, held_out = bars(600, 0, 0, [0.9, 0.1, 0]), bars(200, 1, 0, [0.8, 0.2, 0])
    bench = Bench(
        trainer, tmp_path, train, held_out, held_out
    )  # noise: only the shares can be learned
    plain, balanced = (
        bench.train(small(batch_size=100), metric=metric, test=True).outcome
        for metric in ("error", "balanced")
    )
    assert plain.error == pytest.approx(np.mean(held_out.labels == 1))
    assert plain.losses[-1] < 0.5 < 0.6 < balanced.losses[-1]  # near 0.33 and ln 2
    assert balanced.test_predictions
    wrong = np.frombuffer(balanced.test_predictions, "<u2") != held_out.labels
    by_class = [wrong[held_out.labels == label].mean() for label in (0, 1)]
    assert balanced.error == pytest.approx(np.mean(by_class))


def test_a_wide_network_learns_and_repeats(bench: Bench) -> None:
    first = bench.train(WIDE, weights=True)
    assert first.outcome.error < 0.05
    assert bench.train(WIDE, weights=True) == first


def test_the_last_fifth_of_the_steps_is_not_augmented(bench: Bench) -> None:
    with patch("evo_worker.training.loop.Step", Mock(wraps=Step)) as steps:
        bench.train(WIDE, epochs=5, stop_epoch=5)
    # The ten leftover images of an epoch are no step.
    assert [call.args[-1] for call in steps.call_args_list] == [True] * 4 * 16 + [False] * 16
    plain = bench.train(msgspec.structs.replace(WIDE, augmentation=None), stop_epoch=1)
    assert bench.train(WIDE, stop_epoch=1).outcome.losses != plain.outcome.losses


def test_a_rung_is_a_prefix_of_the_schedule_and_changes_no_survivor(bench: Bench) -> None:
    network = msgspec.structs.replace(WIDE, learning_rate=2e-4)
    whole = bench.train(network).outcome
    raced = bench.train(network, rungs=(Rung(1, 1.0), Rung(2, 1.0))).outcome
    assert msgspec.structs.replace(raced, rung_errors=()) == whole
    first, second = raced.rung_errors
    assert second == bench.train(network, stop_epoch=2).outcome.error > 0
    pruned = bench.train(network, rungs=(Rung(1, first), Rung(2, second - 1e-3))).outcome
    assert (pruned.status, pruned.error, pruned.last_error) == ("pruned", None, second)
    assert pruned.losses == whole.losses[:2]


def test_a_job_that_lags_ends_its_schedule_early_and_one_in_time_is_unchanged(bench: Bench) -> None:
    assert bench.train(WIDE, weights=True, seconds=1e6) == bench.train(WIDE, weights=True)
    steps = []
    with patch("evo_worker.training.schedules.time", Mock(monotonic=lambda: len(steps))):
        long = {"epochs": 50, "stop_epoch": 50, "seconds": 60.0}
        outcome, weights = bench.train(WIDE, lambda: steps.append(1), weights=True, **long)
    assert len(outcome.losses) == len(outcome.curve) == 4  # of 16 steps and two scoring beats each
    assert outcome.error < 0.05
    assert weights
