"""What a supervisor and its training process say to each other, as MessagePack."""

from msgspec import Struct

from evo_shared.protocol.fault import Fault
from evo_shared.protocol.job import Job, Trained


class Setup(Struct, frozen=True):
    """What a training process is started with."""

    trainer: str  # module:Class
    device: str
    slots: int = 1
    memory: int | None = None  # the most bytes of a GPU
    graphs: bool = True


class Order(Struct, tag=True):
    number: int
    job: Job
    dataset_file: bytes  # a name need not be UTF-8


class Cancel(Struct, tag=True):
    number: int


class Heartbeat(Struct, tag=True):
    """The process lives, and these orders have made progress since the last heartbeat."""

    advanced: list[int]


class Done(Struct, tag=True):
    number: int | None  # None when the trainer could not even be built
    attempt: Trained | Fault


class FallBack(Struct, tag=True):
    """CUDA graphs or slots failed, and may have left the process unsound."""

    setup: Setup  # for the next process
    message: str
