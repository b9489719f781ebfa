"""Real Redis servers, workers and coordinators in a scratch folder, for tests and benchmarks."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import redis

from evofarm import load_run
from tests.support.scripted import Script

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
SMALL_SEARCH = (
    *("--dataset", "mnist-sample", "--population", 6, "--generations", 3),
    *("--epochs", 1, "--fraction", 0.02, "--seed", 5),
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def get(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read()


def wait_for(condition, seconds=90):
    give_up_at = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up_at, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def results(run, final=False):
    """What must not depend on the farm, or on anything that befalls it."""
    return [
        (t.number, t.generation, t.job, t.architecture, t.outcome.status, t.outcome.error)
        for t in load_run(run).trials(final=final)
    ]


class Program(subprocess.Popen):
    def __init__(self, command, files, **options):
        self.out_file, self.log_file = files.with_suffix(".out"), files.with_suffix(".log")
        with self.out_file.open("w") as out, self.log_file.open("w") as log:
            super().__init__(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
                start_new_session=True,
                **options,
            )

    @property
    def out(self):
        return self.out_file.read_text()

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def ends(self, code=0, seconds=200):
        assert self.wait(seconds) == code, self.log + self.out
        return self

    def refuses(self, *words, code=2):
        """It ends with an error whose one line has these words."""
        self.ends(code)
        assert "Traceback" not in self.log
        last = self.log.splitlines()[-1]
        assert last.startswith("Error: "), self.log
        assert all(word in last for word in words), last
        return self

    def says(self, text):
        wait_for(lambda: text in self.log or self.poll() is not None)
        assert text in self.log

    def metrics(self):
        """What a worker serves to Prometheus."""
        [url] = re.findall(r"Metrics: (\S+)", self.log)
        return get(url).decode()

    def children(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).children(recursive=True)
        return []

    def destroy(self):
        # The parent goes first. Otherwise it forks a replacement, which shares its lock until exec.
        for process in [self, *self.children()] if self.poll() is None else []:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.wait()


class Redis:
    def __init__(self, lab, *settings, shipped=False):
        """With `shipped`, on the files of deploy/redis as they are."""
        self.lab, self.port, self.settings, self.config = lab, free_port(), settings, ()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.folder = lab.folder / f"redis{self.port}"
        self.folder.mkdir()
        login = {}
        if shipped:
            self.password_file, self.acl = lab.folder / "redis-password", lab.folder / "users.acl"
            make_password = ROOT / "deploy/redis/make-password"
            subprocess.run([make_password, self.password_file, self.acl], check=True)
            self.config = ROOT / "deploy/redis/redis.conf", "--aclfile", self.acl
            self.url = self.url.replace("//", "//evofarm@")
            login = {"username": "evofarm", "password": self.password_file.read_text()}
        self.client = redis.Redis("127.0.0.1", self.port, protocol=2, **login)
        self.start()

    def start(self):
        usual = "--bind", "127.0.0.1", "--port", self.port, "--dir", self.folder, "--save", ""
        server = os.environ.get("EVO_TEST_REDIS", "redis-server")  # another build, or Valkey
        self.program = self.lab.launch(server, *self.config, *usual, *self.settings)
        wait_for(lambda: "Ready to accept" in self.program.out or self.program.poll() is not None)
        assert self.program.poll() is None, self.program.out + self.program.log

    def stop(self):
        """A clean shutdown, as for an upgrade."""
        self.program.terminate()
        self.program.ends()


class Lab:
    def __init__(self, folder, scripted=True):
        self.folder, self.scripted = Path(folder), scripted
        self.run = self.folder / "run"
        self.script = Script(self.folder / "script")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("EVO_")} | {
            "PATH": f"{BIN}:{os.environ['PATH']}:/usr/sbin",
            "PYTHONPATH": str(ROOT),
            "EVO_TEST_SCRIPT": str(self.script.folder),
            "EVO_DEVICE": "cpu",
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }
        self._programs, self._servers, self._numbers = [], [], count()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for program in self._programs:
            program.destroy()
        for server in self._servers:
            server.client.close()

    def launch(self, *command, env=None):
        files = self.folder / f"{next(self._numbers)}-{Path(command[0]).name}"
        program = Program(command, files, env=self.env | (env or {}), cwd=self.folder)
        self._programs.append(program)
        return program

    def redis(self, *settings, shipped=False):
        """Start a Redis, which later workers and coordinators use."""
        self._servers.append(server := Redis(self, *settings, shipped=shipped))
        self.env["EVO_BROKER"] = server.url
        if shipped:
            self.env["EVO_PASSWORD_FILE"] = str(server.password_file)
        return server

    def evo(self, program, *arguments, env=None, inside=()):
        scripted = sys.executable, "-m", "tests.support.scripted_program", program
        command = scripted if self.scripted else [BIN / program]
        return self.launch(*inside, *command, *arguments, env=env)

    def coord(self, *arguments, **options):
        return self.evo("evo-coord", *arguments, **options)

    def search(self, *arguments, **options):
        """Later arguments win over these."""
        usual = *SMALL_SEARCH, "--no-finalize", "--out", self.run
        return self.coord("start", *usual, *arguments, **options)

    def worker(self, *arguments, lease=5, **options):
        """A shorter lease lapses by itself on a busy machine."""
        cache = self.folder / f"cache{next(self._numbers)}"
        usual = "--metrics-port", 0, "--cache-dir", cache, *(("--lease", lease) if lease else ())
        worker = self.evo("evo-worker", "start", *usual, *arguments, **options)
        worker.cache = cache
        return worker

    def starts(self, job, times=1):
        """Wait until the scripted trainer has begun a job so often, and give the last entry."""
        return wait_for(lambda: self.script.journal("start", job)[times - 1 :])[-1]

    def status(self):
        return load_run(self.run).status()
