"""Answers actions, reclaims leases, and expires, finishes and cleans up crawls."""
