"""The passes over the events that `discover` makes: chance, screening, choosing and order."""
