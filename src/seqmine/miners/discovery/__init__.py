"""The parts of `discover` that turn links between two items into findings, and present them."""
