"""Consumes requests, validates them and hands them to their plugin."""
