"""One algorithm a file, and the objectives and stopping rules that they share."""
