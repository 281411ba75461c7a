"""Files and tables to `Sequences`, and back.

`read` runs `loading`, which picks one of the `formats`. A table then goes through `events`, which
parses its `values`. Every reader ends in `assembly`.
"""
