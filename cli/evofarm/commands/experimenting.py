"""The options that `bench` and `tune` share."""

from collections.abc import Callable, Iterable
from typing import Any

import click

from evo_optim import MAX_POPULATION
from evofarm.commands.flags import F, stacked

MAX_DIMENSIONS = 2000
MAX_EVALUATIONS = 10**9


def number(flag: str, low: int, high: int, default: int | None, about: str) -> Callable[[F], F]:
    kind = click.IntRange(low, high)
    return click.option(
        flag, type=kind, default=default, show_default=True, metavar="N", help=about
    )


def listed(flag: str, metavar: str, about: str, each: Any = click.STRING) -> Callable[[F], F]:
    """It takes commas, and may be repeated."""

    def split(context: click.Context, option: click.Parameter, texts: Iterable[str]) -> list[Any]:
        words = [word.strip() for text in texts for word in text.split(",")]
        return [each(word, option, context) for word in words]

    return click.option(flag, multiple=True, callback=split, metavar=metavar, help=about)


def dimensions(default: str) -> Callable[[F], F]:
    about = f"Of each function, up to {MAX_DIMENSIONS}.  [default: {default}]"
    return listed("--dimensions", "N,...", about, click.IntRange(1, MAX_DIMENSIONS))


def population(default: int) -> Callable[[F], F]:
    return number("--population", 2, MAX_POPULATION, default, "Points in each generation.")


# What `Task` takes under the same names, and --seed.
task_options = stacked(
    click.option(
        "--bounds",
        type=(float, float),
        metavar="LOW HIGH",
        help="The box of every function but the spring. Your own function needs one.",
    ),
    click.option("--vectorized", is_flag=True, help="Your function takes one point per row."),
    click.option("--shift", is_flag=True, help="Move each optimum to a random place."),
    click.option("--rotate", is_flag=True, help="Turn each function about its optimum."),
    number("--seed", 0, 2**62, 0, "Decides every run, shift and rotation."),
)
