"""A distributed crawl cluster on Kafka, Redis and Scrapy. Every submodule is private."""
