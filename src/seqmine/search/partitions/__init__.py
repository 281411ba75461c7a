"""Searching a log that is in partitions, with the kernels that search one in memory."""
