from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.description import Shape
from evo_shared.protocol.job import Job

MNIST = Shape(28, 28, 1, 10)
SMALL = Architecture(
    (ConvLayer(8, 5, "relu", 3),),
    (HiddenLayer("dense", 32, "relu", "none", 0.0),),
    25,
    "adam",
    5e-3,
)


def job_of(architecture, dataset="a" * 64, seed=0, **fields):
    return Job(architecture, dataset, MNIST, 1, 1, 0.5, seed, **fields)
