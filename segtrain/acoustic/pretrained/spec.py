"""What datasets and models record of a pretrained encoder."""

from dataclasses import dataclass

SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class EncoderSpec:
    """Identifies an encoder, and gives its sizes and its clock."""

    name: str
    """Its name on the Hugging Face hub, or a folder's absolute path."""
    revision: str | None
    """The hub's commit."""
    checksum: str
    """Covers the weights and the configuration. Encoders with equal checksums are the same, wherever they lie."""
    depth: int
    """The number of transformer layers. Layer n is the output of the n-th."""
    width: int
    hop: int
    """Samples from one frame to the next."""
    first_centre: float
    """Frame i is centred on sample `first_centre + i * hop`."""

    def __str__(self) -> str:
        return f"{self.name} at revision {self.revision[:8]}" if self.revision else self.name

    def layer_at(self, share_of_depth: float) -> int:
        return max(1, round(share_of_depth * self.depth))

    def frames_in(self, seconds: float) -> int:
        return round(seconds * SAMPLE_RATE / self.hop)
