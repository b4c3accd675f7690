-- Who holds each content, and whose room it takes. store.py joins the Lua files into one script.
local CONTENTS, USAGE = 'lookaway:contents', 'lookaway:usage'

local function content_of(name) return 'lookaway:content:' .. name end

local function charge(name, bytes)
  local home = field(content_of(name), 'home')
  redis.call('HINCRBY', content_of(name), 'bytes', bytes)
  if redis.call('HINCRBY', USAGE, home, bytes) == 0 then redis.call('HDEL', USAGE, home) end
end

local function refund(name)
  local bytes = field(content_of(name), 'bytes')
  if bytes then charge(name, '-' .. bytes) end
  return bytes
end

-- A content is due for removal when its last hold ends. A hold until 0 is released.
-- Returns false if it was due already.
local function hold(name, holder, ends)
  local due = name and redis.call('ZSCORE', CONTENTS, name)
  if not due or tonumber(due) <= now then return false end
  local holders = content_of(name) .. ':holders'
  redis.call('ZADD', holders, ends, holder)
  redis.call('ZREMRANGEBYSCORE', holders, 0, now)
  due = redis.call('ZRANGE', holders, -1, -1, 'WITHSCORES')[2] or 0
  redis.call('ZADD', CONTENTS, due, name)
  if due ~= 0 then redis.call('EXPIREAT', content_of(name) .. ':pieces', due) end
  return true
end

function steps.hold(name, holder, rest)
  return hold(name, holder, rest[1] == '0' and 0 or now + rest[1])
end

function steps.begin_content(name, home, rest)
  local seconds, bytes = unpack(rest)
  redis.call('HSET', content_of(name), 'home', home)
  redis.call('ZADD', CONTENTS, now + seconds, name)
  charge(name, bytes)
  hold(name, 'writer', now + seconds)
end

-- After the seconds of the writer's hold come any pieces, as (number, bytes).
function steps.grow_content(name, bytes, rest)
  local ends = now + rest[1]
  if not hold(name, 'writer', ends) then return false end
  for at = 2, #rest, 2 do
    redis.call('HSET', content_of(name) .. ':pieces', rest[at], rest[at + 1])
  end
  charge(name, bytes)
  return hold(name, 'writer', ends)
end

function steps.due_contents() return redis.call('ZRANGEBYSCORE', CONTENTS, 0, now) end

function steps.forget_content(name)
  local content = content_of(name)
  refund(name)
  redis.call('UNLINK', content, content .. ':holders', content .. ':pieces')
  redis.call('ZREM', CONTENTS, name)
end

-- The bytes of a tenant's contents, and of its unfinished batches' queues.
function steps.usage(home)
  local queued = 0
  for _, batch in ipairs(redis.call('LRANGE', home .. 'active', 0, -1)) do
    queued = queued + (field(batch, 'queue_bytes') or 0)
  end
  return { tonumber(field(USAGE, home) or 0), queued }
end

function steps.commit_file(file, _, record)
  redis.call('HSET', file, unpack(record))
  local id, expiry = field(file, 'id'), field(file, 'expires_at')
  if not hold(field(file, 'content'), id, expiry) then
    redis.call('UNLINK', file)
    return redis.error_reply('ERR the upload was lost')
  end
  redis.call('EXPIREAT', file, expiry)
  redis.call('ZADD', home_of(file) .. 'files', 0, id)
end

function steps.delete_file(file)
  hold(field(file, 'content'), id_of(file), 0)
  redis.call('UNLINK', file, file .. ':data')
  redis.call('ZREM', home_of(file) .. 'files', id_of(file))
end
