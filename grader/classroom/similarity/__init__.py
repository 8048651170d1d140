"""Rank pairs of submissions by the rare features that they share. No score depends on it."""
