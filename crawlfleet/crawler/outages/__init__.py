"""Tells whose fault a failure is, so that an outage spends no request's attempts."""
