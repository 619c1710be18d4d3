"""What every other package builds on: records, settings, errors, output folders, processes and devices."""
