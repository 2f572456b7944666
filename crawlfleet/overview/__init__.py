"""What the cluster is doing and what holds it back: for `status`, the dashboard and metrics."""
