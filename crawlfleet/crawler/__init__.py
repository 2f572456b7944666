"""The Scrapy crawler that leases from the frontier."""
