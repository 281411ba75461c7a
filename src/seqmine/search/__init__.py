"""The compiled searches, and the runner that spreads them over threads or a cluster."""
