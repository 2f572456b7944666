"""Logs a crawl in through a form, and again when its session lapses."""
