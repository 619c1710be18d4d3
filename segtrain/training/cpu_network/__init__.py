"""Trains a wide network on the CPU with compiled kernels, which take half of the arithmetic of torch's convolutions.

module.py is what the training loop calls. passes.py takes one utterance through the network and back, and
gradients.py has the kernels of the way back. Those of the way forward are in acoustic/layers.py.
"""
