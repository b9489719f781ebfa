"""Learning curves."""

from collections.abc import Sequence

from markupsafe import Markup

from evo_coordinator.report.charts import BLUE, GREY, PALETTE, Axis, Series, xy_chart
from evo_coordinator.store.records import Trial

_EPOCH, LOSS = Axis("Epoch", whole=True), Axis("Training loss", log=True)


def search_losses(best: Sequence[Trial]) -> Markup | None:
    series = [
        _series(trial, trial.outcome.losses, colour, f"Trial {trial.number}")
        for trial, colour in zip(best, PALETTE[:4], strict=False)
    ]
    return _chart(series, LOSS)


def repeats_chart(curves: dict[Trial, Sequence[float]], exported: str, y: Axis) -> Markup | None:
    others = [trial for trial in curves if trial.job != exported]
    series = [
        _series(t, curves[t], GREY, None if n else "Other seeds") for n, t in enumerate(others)
    ]
    series += [_series(t, curves[t], BLUE, "Exported model") for t in curves if t.job == exported]
    return _chart(series, y)


def _series(trial: Trial, values: Sequence[float], colour: str, label: str | None) -> Series:
    """The values belong to the trial's last epochs."""
    epochs = range(trial.epochs - len(values) + 1, trial.epochs + 1)
    faint = colour == GREY and len(values) > 1  # a lone point needs its marker
    return Series(epochs, values, "thin" if faint else "line", colour, label)


def _chart(series: Sequence[Series], y: Axis) -> Markup | None:
    drawn = [one for one in series if one.y]
    return xy_chart(drawn, _EPOCH, y) if drawn else None
