"""What a user passes: tables, their labels, and arrays on disk."""
