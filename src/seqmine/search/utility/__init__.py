"""The utility search (SPHUSPM)."""
