"""Gets a reply for a request: transports, robots.txt, cookies, redirects and retries."""
