"""Sound: reading it from files, and its frames, spectra and voice activity."""
