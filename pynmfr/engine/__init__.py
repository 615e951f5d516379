"""Plans, runs, threads, clusters and checkpoints. Nothing here is public."""
