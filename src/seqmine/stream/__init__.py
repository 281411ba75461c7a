"""Sliding windows over arriving sequences, and the checkpoint that lets a run resume.

From the input to the output: `continuation`, `reading` and `resumable`, `replay`, `sessions`,
`slider`, `window` and `output`. `feed` drives them for rows of events, and `stream` for Python.
"""
