#!lua flags=allow-oom
-- The start of the one script, whose steps are each atomic. store.py lists the keys.
-- The flag lets batches finish, and be deleted, in a full Redis. room.py keeps new work out.
local now = tonumber(redis.call('TIME')[1])
local steps = {}

local function home_of(key) return string.match(key, '^(.*:)[^:]*$') end
local function id_of(key) return string.match(key, '[^:]*$') end
local function field(key, name) return redis.call('HGET', key, name) end

-- Each format reads the data of those before it. Returns the one that the data has now.
function steps.raise_format(format)
  local found = redis.call('GET', 'lookaway:format')
  if found and (tonumber(found) or math.huge) >= tonumber(format) then return found end
  redis.call('SET', 'lookaway:format', format)
  return format
end

local function dispatch()
  local rest = {}
  for at = 4, #ARGV do rest[at - 3] = ARGV[at] end
  return steps[ARGV[1]](ARGV[2], ARGV[3], rest)
end
