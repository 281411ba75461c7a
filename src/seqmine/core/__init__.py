"""What every layer shares: the store, patterns, options, errors and compiling."""
