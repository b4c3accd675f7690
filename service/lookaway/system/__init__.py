"""The machine: processes, ports, memory, programs and the data directory."""
