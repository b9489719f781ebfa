"""`evo-coord` or `evo-worker`, whichever the first argument names, with the scripted trainer."""

import os
import resource
import sys
from functools import partial

from evo_shared import job

job.TRAINER_VERSION = int(os.environ.get("EVO_TEST_TRAINER", job.TRAINER_VERSION))

if __name__ == "__main__":
    from evo_shared.training import supervisor
    from evofarm import commands, farms

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    farms.TRAINER = "tests.support.scripted:ScriptedTrainer"
    if seconds := os.environ.get("EVO_TEST_HUNG_SECONDS"):
        supervisor.SLOWEST_FLOPS_PER_SECOND = float("inf")
        supervisor.Allowances = partial(supervisor.Allowances, step=float(seconds))
    program = {"evo-coord": commands.coordinator, "evo-worker": commands.worker}[sys.argv[1]]
    program(sys.argv[2:], prog_name=sys.argv[1])
