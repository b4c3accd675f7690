"""Finding a model, and what is known of it before it runs."""
