"""The synthetic demo corpus, installed as segtrain_data."""
