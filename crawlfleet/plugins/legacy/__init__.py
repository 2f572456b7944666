"""Takes over the crawls in a Scrapy Cluster's Redis."""
