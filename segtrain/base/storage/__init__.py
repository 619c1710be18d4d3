"""Reading and writing files safely: output folders, their ledgers, manifests, tables and arrays."""
