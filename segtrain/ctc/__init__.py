"""CTC topologies and the kernels that score them. Everything here sees only tensors."""
