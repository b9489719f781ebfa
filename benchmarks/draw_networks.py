"""Print networks drawn uniformly from the published space: draw_networks.py COUNT SEED."""

import sys

import msgspec
import numpy as np

from evo_coordinator.presets.paper_space import PAPER

count, seed = map(int, sys.argv[1:])
points = np.random.default_rng(seed).uniform(0, PAPER.levels, (count, len(PAPER.levels)))
sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(PAPER.decode(points)))
