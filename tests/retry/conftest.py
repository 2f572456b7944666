from tests.support.frontier_fixtures import hand, idle, partitions

__all__ = ["hand", "idle", "partitions"]
