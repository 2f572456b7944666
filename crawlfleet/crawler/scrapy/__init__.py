"""The binding to Scrapy, through which every spider runs."""
