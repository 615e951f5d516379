"""Seeding methods: each fills a blank model with factors to start from."""
