"""From patterns to answers: guidance on the data, evidence for a pattern, and features."""
