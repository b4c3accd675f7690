# Starts a Redis that loses no acknowledged write, for the chart and for Compose.
# The settings go by standard input, because anyone can read a command line.
exec redis-server - <<CONFIG
requirepass "${REDISCLI_AUTH:?Redis needs a password}"
appendonly yes
appendfsync always
maxmemory-policy noeviction
save ""
CONFIG
