"""What a user may set, once for the command line and for Python."""

from typing import Annotated, Any

from msgspec import Meta, field

from evo_shared.record import Record

GRADIENT_DESCENT = "gradient-descent"


def _about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


Branches = Annotated[int, _about("Branches of a neuron (M).", ge=1, le=1000)]
Steepness = Annotated[float, _about("How sharply a synapse switches (k).", ge=0.01, le=1000)]


class Hyperparameters(Record, frozen=True):
    """What training leaves as it is. The defaults are those for the paper's tasks."""

    branches: Branches = 10
    steepness: Steepness = 5.0
    soma_steepness: Annotated[float, _about("The same for the soma (k_s).", gt=0, le=1000)] = 5.0
    soma_threshold: Annotated[float, _about("Where it switches (theta_s).", ge=0, le=1000)] = 0.5


class Budget(Record, frozen=True):
    population: Annotated[int, _about("Neurons in each generation.", ge=2, le=10_000)] = 50
    generations: Annotated[int, _about("Generations after the first.", ge=0, le=1_000_000)] = 250
    seed: Annotated[int, _about("Decides the whole result.", ge=0, lt=2**62)] = 0

    @property
    def evaluations(self) -> int:
        return self.population * (self.generations + 1)


class FitSettings(Budget, frozen=True):
    """For a user's table."""

    algorithm: Annotated[str, _about(f"Any algorithm of `bench`, or {GRADIENT_DESCENT}.")] = "dsnde"
    branches: Branches = 10
    steepness: Steepness = 15.0
    max_inputs: Annotated[
        int, _about("A neuron takes the most informative inputs, up to so many.", ge=1, le=1000)
    ] = 32
    polish: Annotated[int, _about("Gradient steps after the search.", ge=0, le=10**7)] = 1000
    prune: Annotated[
        float, _about("The share by which pruning may raise the training error.", ge=0, le=10)
    ] = 0.02
    parameters: dict[str, Any] = field(default_factory=dict)


class Window(Record, frozen=True):
    """How a series is forecast and scored."""

    folds: Annotated[int, _about("Test windows, one after the other.", ge=1, le=1000)] = 9
    fold_rows: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        _about("Rows in each window, and before the first. By default, they fill the file."),
    ] = None
    horizon: Annotated[int, _about("How many rows ahead to forecast.", ge=1, le=100_000)] = 1
    lags: Annotated[int, _about("Past rows that a forecast sees.", ge=1, le=1000)] = 4
    period: Annotated[
        Annotated[int, Meta(ge=0, le=10**9)] | None,
        _about("Steps in a season; 0 for none. By default a day, week or year, from the times."),
    ] = None
    mape_above: Annotated[float, _about("MAPE counts values of more than this size.", ge=0)] = 0.0
