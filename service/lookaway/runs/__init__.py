"""Long runs over many problems, which a journal lets the user stop and resume."""
