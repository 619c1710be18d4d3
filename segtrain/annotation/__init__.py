"""Other programs' files of timed labels: TextGrid, ELAN and CTM, and what their tiers hold."""
