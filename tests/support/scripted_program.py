"""`evo-coord` or `evo-worker`, whichever the first argument names, with the scripted trainer."""

import os
import resource
import sys
from functools import partial

from evo_shared.protocol import job

job.TRAINER_VERSION = int(os.environ.get("EVO_TEST_TRAINER", job.TRAINER_VERSION))

if __name__ == "__main__":
    from evo_coordinator.farm import retry
    from evo_shared.process import supervisor
    from evo_shared.process.hardware import Hardware
    from evofarm import commands, farms
    from tests.support.scripted import Script

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    farms.TRAINER = "tests.support.scripted:ScriptedTrainer"
    if seconds := os.environ.get("EVO_TEST_HUNG_SECONDS"):
        supervisor.SLOWEST_FLOPS_PER_SECOND = float("inf")
        supervisor.Timeouts = partial(supervisor.Timeouts, step=float(seconds))
    if os.environ.get("EVO_TEST_IMPATIENT"):
        retry.LONGEST_DELAY_SECONDS, retry.SHORTAGES_TO_FAIL, retry.HANGS_TO_FAIL = 0, 3, 2
        # The rules say who holds the memory, whatever else runs on this machine.
        rules = Script(os.environ["EVO_TEST_SCRIPT"]).rules
        Hardware._free_share = lambda _: rules().get("free_memory", 1)
    program = {"evo-coord": commands.coordinator, "evo-worker": commands.worker}[sys.argv[1]]
    program(sys.argv[2:], prog_name=sys.argv[1])
