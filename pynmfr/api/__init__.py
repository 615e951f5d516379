"""The public calls that fit: `nmf`, `project`, cross-validation, extraction and attribution."""
