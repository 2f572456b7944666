"""Writes pages to archives."""
