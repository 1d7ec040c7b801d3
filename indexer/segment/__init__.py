"""Immutable runs of analyzed documents: how they are merged, stored and inverted."""
