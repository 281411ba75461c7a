"""Benchmarks of seqmine, alone and beside other miners."""
