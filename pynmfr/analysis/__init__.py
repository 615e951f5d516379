"""What is computed from a finished fit."""
