import numpy as np


class Dice:
    """Gives the draws that an example needs, in order."""

    def __init__(self, *draws):
        self.draws = [np.array(draw, dtype=float) for draw in draws]

    def random(self, shape):
        return self.draws.pop(0).reshape(shape)

    def exponential(self, mean, shape):
        self.mean = mean
        return self.random(shape)

    standard_normal = random
