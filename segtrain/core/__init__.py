"""Internal: signal processing, text, encoders, metrics and the CTC kernels."""
