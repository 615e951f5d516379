"""Compiled arithmetic on plain arrays. Nothing here checks a shape: `Target` does."""
