"""`Patterns`, and the ways to show and save it."""
