"""Reads what the web serves, with no network I/O: URLs, text, links, robots.txt, sitemaps.

In this package's regular expressions, a possessively repeated group ends in the branch `(?!)`. It
never matches, but it puts the position back after a failed repeat, which early releases of Python
3.11 forget to do.
"""
