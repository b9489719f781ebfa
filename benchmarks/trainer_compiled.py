"""The baseline under torch.compile. It takes the baseline's arguments.

Each line also gives `compile_seconds`, the part of `seconds` that the compiler took.
"""

import json
import os
import tempfile
from typing import Any

import torch
from baselines import plain_trainer
from torch._dynamo.utils import calculate_time_spent


class CompiledNetwork(plain_trainer.Network):
    def __init__(self, architecture: dict[str, Any]) -> None:
        super().__init__(architecture)
        torch.compiler.reset()  # or the limit on recompilations would leave later networks eager
        # The compiler gives up on a whole forward pass that holds a recurrent layer.
        recurrent = any(layer["kind"] != "dense" for layer in architecture["fc"])
        (self.features if recurrent else self).compile(dynamic=False)
        self.penalty = torch.compile(self.penalty, dynamic=False)


def report(line: str, flush: bool) -> None:
    spent = calculate_time_spent()["total_wall_time"]  # since the last reset
    print(json.dumps(json.loads(line) | {"compile_seconds": spent}), flush=flush)


def main() -> None:
    plain_trainer.Network, plain_trainer.print = CompiledNetwork, report
    # A search meets each network once, so nothing comes from an earlier run's cache.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        plain_trainer.main()


if __name__ == "__main__":
    main()
