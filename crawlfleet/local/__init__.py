"""Gets and runs Redis, Kafka and the services on this machine."""
