"""One chat request, from its body to its reply. Knows no HTTP server."""
