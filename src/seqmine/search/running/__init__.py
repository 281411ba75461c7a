"""Running a search as prefix tasks, on threads or on a Dask cluster."""
