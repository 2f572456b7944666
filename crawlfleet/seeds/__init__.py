"""Reads seed files as people save them; docs/seed-files.md lists the forms."""
