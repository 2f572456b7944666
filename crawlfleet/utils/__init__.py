"""Settings, logging, JSON and the Redis client."""
