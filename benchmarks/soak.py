"""A search through seeded random faults must end with the trials of an undisturbed one.

    python -m benchmarks.soak [--faults 100] [--seed 0] [--only FAULT...] [--scripted]

Redis runs on the files of deploy/redis. No finished job may train again after its clean restart.
Networks really train, on small images, unless --scripted asks for the tests' quick trainer.
"""

import argparse
import random
import re
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress

import psutil

from evo_shared.queue.broker import QUEUE_KEYS
from tests.support.lab import Lab, results, wait_for
from tests.support.relay import Relay

SEARCH = "--image-size", 12, "--population", 10, "--patience", 0, "--generations", 2000


class Farm:
    """Each public method is one fault."""

    def __init__(self, lab, dice):
        self._lab, self._dice = lab, dice
        self._redis = lab.redis(shipped=True)
        # The shipped ACL lets nobody kill clients, so their connections pass through a relay.
        self._relay = Relay(self._redis.port)
        lab.env["EVO_BROKER"] = f"redis://evofarm@127.0.0.1:{self._relay.port}/0"
        self._workers = [lab.worker(lease=2), lab.worker(lease=2)]
        self.trained_twice = set()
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

    def restart_redis_cleanly(self):
        """Watches the jobs that finish from just before the restart until the search is past it."""
        self._next_generation()  # what earlier faults make train twice is over by then
        before = self._finished()
        self._redis.stop()
        self._start_redis(4)  # often longer than a lease
        self._next_generation()
        self._next_generation()
        finished = self._finished()
        self.trained_twice |= {job for job in finished - before if finished[job] > 1}

    def kill_redis(self):
        self._redis.program.destroy()
        self._start_redis(1)

    def restart_redis_without_data(self):
        self._redis.program.destroy()
        shutil.rmtree(self._redis.folder / "appendonlydir")
        self._start_redis(1)

    def cut_connections(self):
        self._relay.cut()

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

    def _start_redis(self, longest_outage):
        self._redis.client.close()
        time.sleep(self._dice.uniform(0, longest_outage))
        self._redis.start()

    def _next_generation(self):
        generation = self._lab.status().generation
        wait_for(lambda: self._lab.status().generation > generation, 600)

    def _finished(self):
        logs = "".join(worker.log for worker in self._workers)
        return Counter(re.findall(r"job (\w+): (?:ok|diverged) after", logs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="FAULT", help="Deal these in turn.")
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
            fault = args.only[(number - 1) % len(args.only)] if args.only else dice.choice(faults)
            dealt[fault] += 1
            print(f"{number}: {fault} after {trials} trials", flush=True)
            getattr(farm, fault)()
            trials = lab.status().trials
        farm._search.destroy()
        stop = "--generations", lab.status().generation + 1
        lab.coord("resume", lab.run, *stop).ends()

        # The same schedule, stopped at once and then moved to the same stop.
        del lab.env["EVO_BROKER"], lab.env["EVO_PASSWORD_FILE"]
        lab.script.set()
        calm = lab.folder / "calm"
        lab.search(*SEARCH, "--out", calm, "--time", "0.001s").ends()
        lab.coord("resume", calm, *stop).ends(seconds=3600)
        same = results(lab.run) == results(calm)
        print(f"faults: {dict(dealt)}\nretries: {lab.status().retries}")
        print(f"{len(results(lab.run))} trials, {'identical' if same else 'DIFFERENT'}")
        print(f"trained twice after a clean restart of Redis: {sorted(farm.trained_twice)}")
    if not same or farm.trained_twice:
        raise SystemExit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
