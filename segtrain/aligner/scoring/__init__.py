"""From frames to the scores that decoding takes: those of the network, and those of Gaussians."""
