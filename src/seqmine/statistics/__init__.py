"""Tests of many yes-or-no features against one label. Nothing here knows what a sequence is."""
