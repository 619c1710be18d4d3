"""Internal: corpus readers, file formats, and the dataset and run folders."""
