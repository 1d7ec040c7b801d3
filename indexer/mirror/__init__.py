"""A process's copy of the segments, kept current with the store."""
