"""The `crawlfleet` command, one module per command."""
