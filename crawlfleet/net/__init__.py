"""Reaches sites: DNS, the address guard and HTTP."""
