"""What every other package may use: records, settings, errors, limits, files and processes."""
