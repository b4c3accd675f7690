"""The Lookaway service and its command line."""
