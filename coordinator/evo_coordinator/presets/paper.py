"""The published protocol."""

from evo_coordinator.durations import final_seconds
from evo_coordinator.presets.base import SHORT_REPEATS, SHORT_TOP, Preset, best, plan_of
from evo_coordinator.presets.paper_space import PAPER
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import FinalPlan

_MARGIN = 1.15  # for slower repeats and the transfer of weights


class Paper(Preset):
    space, algorithm, population, generations = PAPER, "mbo-abcfe", 50, 100
    racing = has_starts = fills_time = False
    seconds, final_share = None, 0.2

    def trial_size(self, images: int) -> tuple[int, float]:
        return 5, 0.5

    def timed_round(self, run: OpenRun, slots: int, left: float) -> FinalPlan | None:
        """One round: twice the search's epochs, or as much as fits."""
        if run.is_finalized:
            return None
        recipe, trials = run.settings.recipe, best(run, SHORT_TOP)
        # Finalists are given up first, then epochs down to the search's own amount of training,
        # and only then the second repeat, without which there is no spread.
        most, enough = 2 * recipe.epochs, max(1, round(recipe.epochs * recipe.fraction))
        sizes = [(SHORT_TOP, SHORT_REPEATS, most), (SHORT_TOP, 2, most), (2, 2, most), (1, 3, most)]
        sizes += [(1, 2, epochs) for epochs in range(most, enough - 1, -1)]
        sizes += [(1, 1, epochs) for epochs in range(most, 0, -1)]
        for top, repeats, epochs in sizes:
            if _MARGIN * final_seconds(trials[:top] * repeats, epochs, recipe, slots) <= left:
                break
        return plan_of(run, trials[:top], repeats, epochs)
