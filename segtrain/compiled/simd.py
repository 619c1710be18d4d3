from segtrain.ctc.simd import *  # noqa
