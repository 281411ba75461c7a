"""From a table with a row for each event to sequences. `build` takes the steps in order."""
