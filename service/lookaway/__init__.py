"""The Lookaway service and its command line. Imports no torch."""
