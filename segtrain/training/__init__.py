"""What all tasks train with: the loop, the objectives' base, examples, augmentation and devices."""
