"""What a report that may be mailed leaves out: paths, host names and tracebacks."""

import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from evo_coordinator.store.records import Settings, Trial

# The value of every other option is hidden, so that a new one cannot leak a path.
_PLAIN_OPTIONS = (
    "--image-size --metric --preset --algorithm --parameter --population --generations --patience "
    "--evaluations --time --epochs --fraction --seed --workers --device --slots --gene "
    "--max-parameters --max-flops"
)


def settings_to_share(settings: Settings) -> Settings:
    plain = _PLAIN_OPTIONS.split() + ["--dataset"] * settings.public
    given = iter(shlex.split(settings.command))
    words = [next(given), next(given)]  # the program and its command
    for option in given:
        words.append(option)
        if not option.startswith("--no-") and option != "--racing":
            value = next(given)
            words.append(value if option in plain else option[2:].replace("-", "_").upper())
    source = settings.source if settings.public else "a private dataset"
    return replace(settings, command=shlex.join(words), source=source)


def trials_to_share(trials: Sequence[Trial]) -> list[Trial]:
    """Workers are numbered in the order in which they appear."""
    workers = dict.fromkeys(trial.worker for trial in trials if trial.worker)
    aliases = {worker: f"worker {number}" for number, worker in enumerate(workers, 1)}
    return [
        replace(t, worker=aliases.get(t.worker, ""), outcome=replace(t.outcome, detail=""))
        for t in trials
    ]
