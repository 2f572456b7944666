"""One module per request kind, with its schema, handler and responder side by side."""
