"""Shows answers and results to people, as text, HTML and CSV."""
