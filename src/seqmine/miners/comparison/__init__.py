"""Comparing groups of sequences: the steps of `significant` and `Stream`."""
