"""Names for the entries along axis 1 of a `GraphBatch`'s tables."""

# `neighbours`, `weights` and `ends`
FORWARD = 0  # Each state's sources, and the initial states.
BACKWARD = 1  # Each state's destinations, and the final states.

# `windows`
OPENS = 0
CLOSES = 1
