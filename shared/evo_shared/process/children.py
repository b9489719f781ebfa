"""Starts a module in a fresh interpreter, with a pipe to it.

`multiprocessing` would either fork a process that may hold threads, or run the user's script again.
"""

import os
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def start_child(module: str, argument: str) -> tuple[subprocess.Popen[bytes], Connection]:
    """It runs as `python -m MODULE FD ARGUMENT`, and should end when that descriptor closes."""
    ours, theirs = Pipe()
    with theirs:
        child = subprocess.Popen(
            # -P keeps the user's files from shadowing modules.
            [sys.executable, "-P", "-m", module, str(theirs.fileno()), argument],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=2,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
    return child, ours
