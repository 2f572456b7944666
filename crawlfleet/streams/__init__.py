"""Moves records in and out, through Kafka or, under `crawl`, through files."""
