"""The periodic search (MHUPFPS)."""
