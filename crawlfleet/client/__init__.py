"""The Python client, and what it shares with the commands that send requests."""
