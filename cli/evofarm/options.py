"""Every option of a search, once: for the command line, EVO_* variables, TOML and Python."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from evo_optim import MAX_GENERATIONS, MAX_POPULATION
from evo_shared.checking import checked
from evo_shared.errors import InputError
from evo_shared.protocol.description import Limits

PathLike = str | os.PathLike[str]
DATA = ("dataset", "data_dir", "image_size", "metric")
BROKER = ("broker", "password_file")
FARM = (*BROKER, "workers", "device", "slots", "gpu_memory")
METRICS = ("metrics_port", "metrics_host")
_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def about(metavar: str, description: str, example: object = None) -> Meta:
    return Meta(description=description, extra={"metavar": metavar, "example": example})


class Options(Struct, frozen=True, kw_only=True):
    dataset: Annotated[
        PathLike,
        about(
            "NAME|PATH",
            "mnist, mnist-sample, fashion-mnist, kmnist, cifar10, a folder per class, "
            "or a CSV, NPZ or IDX file.",
        ),
    ] = "mnist"
    data_dir: Annotated[
        PathLike | None,
        about("DIR", "Where a named dataset's files are, in place of a download.", "data/mnist"),
    ] = None
    image_size: Annotated[
        str | int | None,
        about("N|HxW", "The size to which images are brought. By default, chosen from them.", "32"),
    ] = None
    metric: Annotated[
        Literal["auto", "error", "balanced"],
        about("NAME", "error, or balanced to count every class alike. auto looks at the classes."),
    ] = "auto"
    preset: Annotated[
        Literal["paper", "fast"],
        about("NAME", "fast, for a good model soon, or paper, the published protocol."),
    ] = "paper"
    algorithm: Annotated[
        str | None,
        about(
            "NAME",
            "mbo-abcfe (the paper's), ga (the fast preset's), mbo, gcmbo, firefly, dsnde, de, "
            "jade, shade, abc, pso, bbo, random, cma-es, tpe, or your own as module:Name.",
            "mbo-abcfe",
        ),
    ] = None
    population: Annotated[
        Annotated[int, Meta(ge=2, le=MAX_POPULATION)] | None,
        about("N", "Candidates in each generation: 50, or 8 in the fast preset.", 50),
    ] = None
    generations: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_GENERATIONS)] | None,
        about("N", "Generations after the first: 100, or what --evaluations fills.", 100),
    ] = None
    patience: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        about(
            "N",
            "Stop after N generations without improvement; 0 never does. "
            "30, or 0 with --evaluations.",
            30,
        ),
    ] = None
    evaluations: Annotated[
        Annotated[int, Meta(ge=1, le=10**9)] | None,
        about("N", "Stop after N candidates, repeated networks included.", 1000),
    ] = None
    time: Annotated[
        str | float | None,
        about(
            "TIME",
            "The time to spend, final stage included: 90s, 10m, 1h30m. "
            "The fast preset takes 10m unless something else limits it.",
            "10m",
        ),
    ] = None
    epochs: Annotated[
        Annotated[int, Meta(ge=1, le=5000)] | None,
        about("N", "Epochs for each candidate: 5, or by the data's size in the fast preset.", 5),
    ] = None
    fraction: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        about(
            "F",
            "The part of the training split that candidates see: 0.5, or by the data's size in "
            "the fast preset.",
            0.5,
        ),
    ] = None
    racing: Annotated[
        bool | None, about("", "Stop hopeless trainings early. The fast preset does.", True)
    ] = None
    starts: Annotated[bool, about("", "Begin the fast preset from its starting networks.")] = True
    max_parameters: Annotated[
        int, Meta(ge=1, le=Limits().parameters), about("N", "The most that a network may have.")
    ] = Limits().parameters
    max_flops: Annotated[
        int, Meta(ge=1, le=Limits().flops), about("N", "The most that one image may take.")
    ] = Limits().flops
    seed: Annotated[int, Meta(ge=0, lt=2**62), about("N", "Decides the whole search.")] = 0
    finalize: Annotated[bool, about("", "End with a short final stage, a model and a report.")] = (
        True
    )
    out: Annotated[
        PathLike | None,
        about("RUN", "A new folder for the run. By default, runs/DATE-TIME.", "runs/first"),
    ] = None
    broker: Annotated[
        str | None,
        about(
            "URL",
            "The farm's Redis, as redis://host:6379/0 or rediss://. Without it, training is local.",
            "redis://localhost:6379/0",
        ),
    ] = None
    password_file: Annotated[
        PathLike | None, about("FILE", "A file that holds the broker's password.", "redis-password")
    ] = None
    workers: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None,
        about("N", "Local training processes. By default, one per GPU or core.", 2),
    ] = None
    device: Annotated[str, about("DEVICE", "auto, cpu, cuda or cuda:0,2.")] = "auto"
    slots: Annotated[
        Annotated[int, Meta(ge=1, le=64)] | None,
        about("N", "The most jobs that a training process runs at once: 8 on a GPU, else 1.", 4),
    ] = None
    gpu_memory: Annotated[
        Annotated[float, Meta(ge=0.5, le=10_000)] | None,
        about("GB", "The most of a GPU's memory that a training process takes.", 4),
    ] = None
    metrics_port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | None,
        about("N", "The port on which Prometheus metrics are served.", 9809),
    ] = None
    metrics_host: Annotated[str, about("ADDRESS", "The address on which metrics are served.")] = (
        "127.0.0.1"
    )
    parameters: Annotated[
        dict[str, Any], about("", "The algorithm's own parameters.", {"modification_rate": 0.8})
    ] = {}
    genes: Annotated[
        dict[str, Any],
        about("", "The value, or the values, that a gene is kept to.", {"batch_size": [50, 100]}),
    ] = {}

    @property
    def seconds(self) -> float | None:
        if not isinstance(self.time, str):
            seconds = self.time
        elif re.fullmatch(r"(\d+(\.\d+)?[dhms])+", self.time):
            parts = re.findall(r"([\d.]+)(.)", self.time)
            seconds = sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts)
        else:
            raise InputError(f"option time: {self.time!r} is not like 90s, 10m, 1h30m or 2d")
        if seconds is not None and not 0 < seconds < 1e9:
            raise InputError("option time: it must be more than zero and less than 30 years")
        return seconds

    @property
    def gene_choices(self) -> dict[str, list[Any]]:
        return dict(_flattened(self.genes))

    @property
    def height_and_width(self) -> tuple[int, int] | None:
        if self.image_size is None:
            return None
        match = re.fullmatch(r"([1-9]\d{0,5})(?:x([1-9]\d{0,5}))?", str(self.image_size))
        if not match:
            raise InputError(f"option image_size: {self.image_size!r} is not like 32 or 32x48")
        return int(match[1]), int(match[2] or match[1])


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """TOML reads a name with a dot as a table within a table."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, list(value) if isinstance(value, list | tuple) else [value]


def make_options(values: Mapping[str, object], config: Path | None = None) -> Options:
    """The values win over the TOML file."""
    stored = read_config(config) if config else {}
    options = checked(stored | dict(values), Options, "option")
    _ = options.seconds, options.height_and_width  # each refuses a malformed value
    return options


def read_config(path: Path) -> dict[str, object]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        values = {key.replace("-", "_"): value for key, value in table.items()}
        checked(values, Options, "key")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML has to be") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    return values
