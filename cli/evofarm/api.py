"""The Python API. Each call imports only what it needs."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, cast

from evofarm.options import Options, PathLike, make_options

if TYPE_CHECKING:
    from evo_coordinator.status import Status
    from evo_coordinator.store.records import Trial
    from evo_shared.model import Model, Prediction

P = ParamSpec("P")


class Run:
    """A run's folder. Every call reads it afresh."""

    def __init__(self, path: PathLike) -> None:
        from evo_coordinator.store.folder import RunFolder

        self.path = Path(path)
        self._folder = RunFolder(self.path)
        self._folder.require_run()

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def status(self) -> "Status":
        from evo_coordinator.status import read_status

        with self._folder.open() as run:
            return read_status(run)

    def trials(self, *, final: bool = False) -> "list[Trial]":
        """The search's trials, or those of the final stage."""
        with self._folder.open() as run:
            return run.ledger.trials("final" if final else "search")

    def resume(self, **options: object) -> "Run":
        """Takes `generations`, `patience`, `time`, the farm's options and your own `algorithm`."""
        from evofarm import wiring

        wiring.resume(self._folder, options)
        return self

    def finalize(self, top: int = 20, repeats: int = 20, epochs: int = 30, **farm: object) -> "Run":
        from evofarm import wiring

        wiring.finalize(self._folder, farm, top, repeats, epochs)
        return self

    def predict(self, images: PathLike | Iterable[PathLike]) -> "list[Prediction]":
        """One prediction for each image file, and for each image in a folder."""
        return _predict(self._model(), images)

    def export(self, out: PathLike | None = None) -> Path:
        """Write model.onnx beside the weights and their description, and return that folder."""
        from evo_coordinator.store.models import add_onnx
        from evo_shared.model import export_model

        model, target = self._model(), Path(out) if out else self._folder.model
        from evo_worker.models.export import to_onnx

        onnx = to_onnx(model)
        if target.resolve() == self._folder.model.resolve():
            with self._folder.open() as run:
                add_onnx(run, model, onnx)
        else:
            export_model(target, model, onnx)
        return target

    def report(self, out: PathLike | None = None, *, with_images: bool = False) -> Path:
        """Write one HTML file. A user's own pictures and paths appear only `with_images`."""
        from evo_coordinator.report.run.sections import write_report

        target = Path(out) if out else self._folder.report_file
        with self._folder.open() as run:
            write_report(run, target, with_images=with_images)
        return target

    def _model(self) -> "Model":
        from evo_coordinator.store.models import load_model

        with self._folder.open() as run:
            return load_model(run)


def load_run(path: PathLike) -> Run:
    return Run(path)


def predict(model: PathLike, images: PathLike | Iterable[PathLike]) -> "list[Prediction]":
    """Predict with an exported model's folder, which needs no run."""
    from evo_shared.model import read_model

    return _predict(read_model(Path(model)), images)


def _predict(model: "Model", images: PathLike | Iterable[PathLike]) -> "list[Prediction]":
    from evo_worker.models import predict as prediction

    listed = [images] if isinstance(images, str | os.PathLike) else images
    return prediction.predict(model, [Path(image) for image in listed])


def _taking(_: Callable[P, Options]) -> Callable[[Callable[..., Run]], Callable[P, Run]]:
    """Shows type checkers the options' names and types without writing them out again."""
    return lambda function: cast("Callable[P, Run]", function)


@_taking(Options)
def search(**options: Any) -> Run:
    """Run a search to its end. It takes the options of `evo-coord start`, with underscores."""
    from evofarm import wiring

    return Run(wiring.start(make_options(options)).path)
