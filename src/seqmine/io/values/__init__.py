"""From the cells of one column to codes, exact numbers and times."""
