"""What all tasks train with: the loop, phases, objectives, examples, augmentation, and a run's folder."""
