"""The support search, which serves frequent, weighted, segments, rules and significant."""
