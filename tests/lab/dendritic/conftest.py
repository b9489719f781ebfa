import signal

import pytest


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)  # commands run in this process, and set it
    yield
    signal.signal(signal.SIGTERM, handler)
