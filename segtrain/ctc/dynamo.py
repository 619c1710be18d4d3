"""Lets torch.compile pass the loss on unread, since it refuses a function with a forward-mode rule.

This loads the compiler, which takes a second. So it is imported only while a call is being compiled.
"""

import torch

from segtrain.ctc import traced

torch.compiler.allow_in_graph(traced.apply)
