"""Reads a run and gathers what templates/run.html shows of it."""

import logging
import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from evo_coordinator.presets import PRESETS
from evo_coordinator.presets.space import Space
from evo_coordinator.report import page
from evo_coordinator.report.charts import Axis, percent_tick
from evo_coordinator.report.run import curves, finalists, genes, mistakes, privacy, search
from evo_coordinator.scores import test_answers
from evo_coordinator.status import read_status
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import Finals, Trial
from evo_shared.errors import DamagedFileError
from evo_shared.protocol.description import Description, Shape

log = logging.getLogger(__name__)
Values = dict[str, object]


def write_report(run: OpenRun, target: Path, *, with_images: bool) -> None:
    """A user's own pictures, paths, host names and tracebacks appear only `with_images`."""
    page.require_writable(target)
    page.write_page(target, "run.html", sections(run, with_images), private=with_images)


def sections(run: OpenRun, with_images: bool) -> Values:
    # The trials are read last: on a running ledger they then hold all that the others name.
    status, finals, settings = read_status(run), run.finals, run.settings
    trials, final_trials = run.ledger.trials("search"), run.ledger.trials("final")
    if not with_images:
        settings = privacy.settings_to_share(settings)
        trials, final_trials = map(privacy.trials_to_share, (trials, final_trials))
    shape = settings.recipe.data.shape
    kind = "balanced " * (settings.recipe.metric == "balanced")
    errors = {f"{split}_error": f"{kind}{split} error" for split in ("validation", "test")}
    validation, test = (Axis(name.capitalize(), percent_tick, log=True) for name in errors.values())
    ranked = search.rank(trials, shape)
    drawn, preset = status.winner or status.best, PRESETS[settings.preset]
    values: Values = {
        "settings": settings,
        "status": status,
        "going": status.state == "running",
        **errors,
        "with_images": with_images,
        "folder": str(run.folder.path) if with_images else None,
        "started": _when(datetime.fromisoformat(settings.started)),
        "written": _when(datetime.now().astimezone()),
        "network": _network(drawn.architecture, shape) if drawn else None,
        "preset": preset,
        "search": _search(trials, ranked, validation, preset.space) if ranked else None,
        "trials": search.trials_table(trials, ranked, shape),
        "front": search.front_table(status.front),
        "failures": search.failures_table([*trials, *final_trials]),
        "finals": None,
    }
    if finals and status.winner:
        by_job = {trial.job: trial for trial in final_trials}
        values["finals"] = _finals(finals, by_job, validation, test) | {
            "classes": mistakes.classes_table(settings.recipe.data, finals.model),
            "mistakes": _mistakes(run, by_job[finals.model.job], with_images),
        }
    return values


def _when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M %Z}"


def _network(description: Description, shape: Shape) -> Values:
    layers = description.describe_layers(shape)
    # One more map or unit is drawn for each doubling.
    drawn = [(layer, min(1 + round(math.log2(layer.output[-1])), 9)) for layer in layers]
    return {"description": description, "layers": drawn, "cost": description.cost(shape)}


def _search(
    trials: Sequence[Trial], ranked: Sequence[search.Scored], error: Axis, space: Space
) -> Values:
    effects = genes.gene_effects(trials, space)
    return {
        "by_time": search.time_chart(ranked, error),
        "by_generation": search.generation_chart(ranked, error),
        "by_size": search.size_chart(ranked, error),
        "losses": curves.search_losses([one.trial for one in ranked]),
        "genes": genes.genes_table(effects),
        "any_gene_mattered": any(effect.beyond_chance for effect in effects),
        "shuffles": genes.SHUFFLES,
        "confidence": percent_tick(1 - genes.FALSE_ALARMS),
        "fewest_trials": genes.FEWEST_TRIALS,
        "fewest_of_value": genes.FEWEST_OF_VALUE,
    }


def _finals(finals: Finals, trials: dict[str, Trial], validation: Axis, test: Axis) -> Values:
    repeats = [trials[job] for job in finals.finalists[0].jobs]
    trained, job = [trial for trial in repeats if trial.outcome.status == "ok"], finals.model.job
    return {
        "record": finals,
        "table": finalists.finalists_table(finals.finalists),
        "boxes": finalists.finalists_chart(finals.finalists, trials, test),
        "most_boxes": finalists.MOST_BOXES,
        "losses": curves.repeats_chart({t: t.outcome.losses for t in trained}, job, curves.LOSS),
        "errors": curves.repeats_chart({t: t.outcome.curve for t in trained}, job, validation),
    }


def _mistakes(run: OpenRun, exported: Trial, with_images: bool) -> Values | None:
    may_show = with_images or run.settings.public
    try:
        labels, answers = test_answers(run, exported)
        pictures = mistakes.wrong_pictures(run, labels, answers, with_images) if may_show else []
    except DamagedFileError as error:
        log.warning("The report leaves out the model's mistakes, since %s", error)
        return None
    return {
        "wrong": int((labels != answers).sum()),
        "confusion": mistakes.confusion(run.settings.recipe.data.classes, labels, answers),
        "pictures": pictures,
    }
