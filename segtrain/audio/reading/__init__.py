"""Reads audio files. Uncompressed formats, FLAC and undamaged Ogg Opus go to libsndfile, and all else to PyAV."""
