"""A search through seeded random faults must end with the trials of an undisturbed one.

    python -m benchmarks.soak [--faults 100] [--seed 0] [--scripted]

Networks really train, on small images, unless --scripted asks for the tests' quick trainer.
"""

import argparse
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress

import psutil

from evo_shared.queue.broker import QUEUE_KEYS
from tests.support.lab import Lab, results, wait_for

SEARCH = "--image-size", 12, "--population", 10, "--patience", 0, "--generations", 2000


class Farm:
    """Each public method is one fault."""

    def __init__(self, lab, dice):
        self._lab, self._dice = lab, dice
        self._redis = lab.redis()
        self._workers = [lab.worker(lease=2), lab.worker(lease=2)]
        for worker in self._workers:
            worker.says("serves")
        self._search = lab.search(*SEARCH)

    def kill_worker(self):
        self._replace_worker(signal.SIGKILL)

    def terminate_worker(self):
        self._replace_worker(signal.SIGTERM)

    def freeze_worker(self):
        self._freeze(self._dice.choice(self._workers))

    def freeze_redis(self):
        self._freeze(self._redis.program)

    def freeze_coordinator(self):
        self._freeze(self._search)

    def kill_training_process(self):
        self._strike_training(signal.SIGKILL)

    def crash_training_process(self):
        self._strike_training(signal.SIGSEGV)

    def restart_redis_with_data(self):
        self._redis.client.save()
        self._restart_redis()

    def restart_redis_without_data(self):
        (self._redis.folder / "dump.rdb").unlink(missing_ok=True)
        self._restart_redis()

    def cut_connections(self):
        self._redis.client.client_kill_filter(_type="normal")

    def drop_queue(self):
        self._redis.client.delete(*QUEUE_KEYS)

    def kill_coordinator(self):
        self._search.destroy()
        self._search = self._lab.search(*SEARCH, "--or-resume")
        self._search.says("generation")

    def _replace_worker(self, blow):
        worker = self._workers.pop(self._dice.randrange(2))
        worker.send_signal(blow)
        self._workers.append(self._lab.worker(lease=2))
        worker.wait(60)
        self._workers[-1].says("serves")  # it would refuse to start in the next Redis outage

    def _freeze(self, program):
        program.send_signal(signal.SIGSTOP)
        time.sleep(self._dice.uniform(0.5, 4))
        program.send_signal(signal.SIGCONT)

    def _strike_training(self, blow):
        child = wait_for(self._dice.choice(self._workers).children, 30)[0]
        with suppress(psutil.NoSuchProcess):
            child.send_signal(blow)

    def _restart_redis(self):
        self._redis.program.destroy()
        self._redis.client.close()
        time.sleep(self._dice.uniform(0, 1))
        self._redis.start()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scripted", action="store_true")
    args = parser.parse_args()
    dice, dealt = random.Random(args.seed), Counter()
    folder = tempfile.mkdtemp()
    print(f"Logs are in {folder}, which is kept if the soak fails.")
    with Lab(folder, args.scripted) as lab:
        lab.script.set(seconds=0.2)
        farm, faults = Farm(lab, dice), [name for name in vars(Farm) if not name.startswith("_")]
        wait_for((lab.run / "ledger.sqlite").exists)
        trials = 0
        for number in range(1, args.faults + 1):
            # Each fault meets a search that is making progress again.
            trials = wait_for(lambda last=trials: (n := lab.status().trials) > last and n, 120)
            time.sleep(dice.uniform(0, 0.3))
            dealt[fault := dice.choice(faults)] += 1
            print(f"{number}: {fault} after {trials} trials", flush=True)
            getattr(farm, fault)()
            trials = lab.status().trials
        farm._search.destroy()
        stop = "--generations", lab.status().generation + 1
        lab.coord("resume", lab.run, *stop).ends()

        # The same schedule, stopped at once and then moved to the same stop.
        del lab.env["EVO_BROKER"]
        lab.script.set()
        calm = lab.folder / "calm"
        lab.search(*SEARCH, "--out", calm, "--time", "0.001s").ends()
        lab.coord("resume", calm, *stop).ends(seconds=3600)
        same = results(lab.run) == results(calm)
        print(f"faults: {dict(dealt)}\nretries: {lab.status().retries}")
        print(f"{len(results(lab.run))} trials, {'identical' if same else 'DIFFERENT'}")
    if not same:
        raise SystemExit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
