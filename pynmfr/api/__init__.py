"""The public calls that fit: `nmf`, `project` and `nmfCrossValidate`."""
