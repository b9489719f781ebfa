"""What every kind of model says of itself, and the limits on that."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from evo_shared.record import Record


class Shape(Record, frozen=True):
    """What a network takes in and gives out."""

    height: Annotated[int, Meta(ge=1, le=4096)]
    width: Annotated[int, Meta(ge=1, le=4096)]
    channels: Annotated[int, Meta(ge=1, le=64)]
    classes: Annotated[int, Meta(ge=2, le=10_000)]


class Cost(Record, frozen=True):
    parameters: int
    flops: int  # one image's forward pass, two per multiply-add, padding included
    activations: int  # values of the feature maps of one image
    batch_size: int


class LayerSummary(NamedTuple):
    look: Literal["maps", "units", "recurrent"]
    title: str
    details: list[str]
    output: tuple[int, ...]  # height, width, channels; steps, units; or units alone
    parameters: int


class Description(Record, frozen=True):
    """A model and how it is trained, as plain JSON.

    A preset builds one from genes, a job carries it to a worker, and the ledger and the stored
    model keep it. Only the preset and the worker read its fields. Limits, timeouts, estimates,
    status and the report ask these methods. `job.ModelDescription` lists the kinds.
    """

    def cost(self, shape: Shape) -> Cost:
        raise NotImplementedError

    def image_seconds(self, shape: Shape) -> float:
        """The cost model: what training on one image should take on a reference core."""
        raise NotImplementedError

    def describe(self) -> str:
        """One line."""
        raise NotImplementedError

    def describe_training(self) -> str:
        """In sentences."""
        raise NotImplementedError

    def describe_layers(self, shape: Shape) -> list[LayerSummary]:
        """From the input to the output."""
        raise NotImplementedError


class Limits(Record, frozen=True):
    """The largest candidate that is trained. On 28x28 images the whole published space fits."""

    parameters: int = 100_000_000
    flops: int = 20_000_000_000
    batch_activations: int = 500_000_000

    def excess(self, description: Description, shape: Shape) -> str | None:
        """What is over its limit, if anything."""
        cost = description.cost(shape)
        for name, value, limit in (
            ("parameters", cost.parameters, self.parameters),
            ("FLOPs per image", cost.flops, self.flops),
            ("activations per batch", cost.activations * cost.batch_size, self.batch_activations),
        ):
            if value > limit:
                return f"{value:,} {name}, over the limit of {limit:,}"
        return None
