"""Keeps a crawler within its share of CPU, memory, sockets and bandwidth."""
