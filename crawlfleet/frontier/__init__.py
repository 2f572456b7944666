"""The only code that knows the queue keys.

`lua/` has a script per state change, and `calls` has a typed function for each.
"""
