"""The steps of `segments`."""
