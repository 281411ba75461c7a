"""How an option is declared once, for both Python and the command, and those that are shared."""
