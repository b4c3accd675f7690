"""One request's KV: what is in view, and how slots are moved. Knows how, not when."""
