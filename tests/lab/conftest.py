import csv
import io
import signal
import sys

import pytest
from click.testing import CliRunner

from evofarm.commands import coordinator


class Commands:
    """Runs evo-coord in this process, which spares each test the imports."""

    def __call__(self, line, code=0):
        result = CliRunner().invoke(coordinator, line, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def rows(self, line):
        return list(csv.DictReader(io.StringIO(self(f"{line} --format csv").stdout)))

    def refuses(self, line, words):
        result = self(line, code=2)
        assert words in result.stderr.splitlines()[-1]
        assert not result.stdout


@pytest.fixture
def evo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    handler = signal.getsignal(signal.SIGTERM)
    yield Commands()
    signal.signal(signal.SIGTERM, handler)
    sys.modules.pop("mine", None)
