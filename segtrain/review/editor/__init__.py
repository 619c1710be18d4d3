"""An editor for an alignment folder, served to a browser on this machine."""
