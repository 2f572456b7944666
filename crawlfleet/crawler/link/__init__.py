"""The link spider, and the stages that each of its pages goes through."""
