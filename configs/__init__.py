"""The presets, installed as segtrain_configs."""
