"""The reference that an engine's replies are checked against, also for a family of your own."""
