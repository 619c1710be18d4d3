# Learns word times from recordings and transcripts. This is the default.
# Copy it and keep the lines that you change: the rest come from the preset that `task` names.
task: aligner
