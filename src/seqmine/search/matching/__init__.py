"""Finding given patterns in the data, with no search for new ones."""
