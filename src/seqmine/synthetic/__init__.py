"""Seeded event logs with known patterns planted in them."""
