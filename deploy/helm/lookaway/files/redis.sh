# Starts a Redis that loses no acknowledged write, for the chart and for Compose.
: "${REDISCLI_AUTH:?Redis needs a password}"

# A power cut can leave damage at the end of the file, in a write that was never acknowledged.
file=appendonlydir/$(awk '/ type i/ { name = $2 } END { print name }' \
  appendonlydir/appendonly.aof.manifest 2>/dev/null)
if [ -f "$file" ] && ! report=$(redis-check-aof "$file"); then
  sound=$(echo "$report" | sed -n 's/.*ok_up_to=\([0-9]*\).*/\1/p')
  copy=damaged-$(date +%s).aof
  if [ -z "$sound" ]; then
    echo "$file cannot be checked. If Redis cannot read it, restore it from a backup." >&2
  # The write that was torn may have kept its own end, so it takes a second one.
  elif [ "$(tail -c "+$((sound + 1))" "$file" | tr -d '\000\r' | grep -c '^EXEC$')" -gt 1 ]; then
    echo "$file is damaged at byte $sound, before its end. Restore it from a backup, or give up" \
      "all that follows with: truncate -s $sound $file" >&2
    exit 1
  elif cp "$file" "$copy" && sync "$copy" && truncate -s "$sound" "$file"; then
    echo "Cut the damaged end off $file. A copy stays for 7 days: $copy" >&2
  else
    rm -f "$copy"
    echo "The end of $file is damaged, and no copy can be kept. Free some space." >&2
    exit 1
  fi
fi

# The copies hold students' work, and so does a rewrite that was cut off.
rm -f temp-*.aof
copies() { find . -maxdepth 1 -name 'damaged-*.aof' "$@"; }
server=$$
while copies -mtime +6 -delete && [ -n "$(copies)" ] && kill -0 "$server"; do
  sleep 600
done >/dev/null 2>&1 &

# A quarter of the container's memory is for results that still arrive, and for rewriting the file.
# The settings go by standard input, because anyone can read a command line.
exec redis-server - <<CONFIG
requirepass "$REDISCLI_AUTH"
appendonly yes
appendfsync always
maxmemory $((${MEMORY_LIMIT_MIB:-8192} * 3 / 4))mb
maxmemory-policy noeviction
save ""
CONFIG
