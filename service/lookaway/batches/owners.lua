-- Which services run, and handing a tenant's files and batches to another.
local SERVICES, SEEN = 'lookaway:services', 'lookaway:seen'

-- A service that was silent for `seconds` is forgotten.
function steps.report(service, seconds, rest)
  for _, silent in ipairs(redis.call('ZRANGEBYSCORE', SEEN, 0, now - seconds)) do
    redis.call('HDEL', SERVICES, silent)
    redis.call('ZREM', SEEN, silent)
  end
  redis.call('HSETNX', SERVICES, service, rest[1])
  redis.call('ZADD', SEEN, now, service)
end

local function rename(key, home, parts)
  for _, part in ipairs(parts) do
    if redis.call('EXISTS', key .. part) == 1 then
      redis.call('RENAME', key .. part, home .. id_of(key) .. part)
    end
  end
end

local function move_record(key, home, index)
  local name = field(key, 'content')
  local bytes = name and refund(name)
  if bytes then
    redis.call('HSET', content_of(name), 'home', home)
    charge(name, bytes)
  end
  if redis.call('ZREM', home_of(key) .. index, id_of(key)) == 1 then
    redis.call('ZADD', home .. index, 0, id_of(key))
  end
  rename(key, home, { '', ':data', ':items', ':images' })
end

function steps.move_file(file, home) move_record(file, home, 'files') end

function steps.move_batch(batch, home)
  local moved, items = home .. id_of(batch), batch .. ':items'
  for _, id in ipairs(redis.call('HMGET', batch, 'output_id', 'error_id')) do
    if id then move_record(home_of(batch) .. id, home, 'files') end
  end
  if redis.call('EXISTS', items) == 1 then
    -- Its workers know it by its old name, so their items go back, at no cost of an attempt.
    for _, lease in ipairs(redis.call('XPENDING', items, GROUP, '-', '+', 1000000)) do
      redis.call('XCLAIM', items, GROUP, 'moved', 0, lease[1], 'TIME', 0,
        'RETRYCOUNT', math.max(lease[4] - 1, 0), 'JUSTID')
    end
    redis.call('ZADD', DEADLINES, redis.call('ZSCORE', DEADLINES, batch) or 0, moved)
    if not field(batch, 'closing') then activate(moved) end
  end
  deactivate(batch)
  redis.call('ZREM', DEADLINES, batch)
  move_record(batch, home, 'batches')
end

-- An idempotency key, which names a batch.
function steps.move_token(token, home)
  local batch, ends = redis.call('GET', token), redis.call('EXPIRETIME', token)
  if batch then
    redis.call('SET', home .. 'once:' .. id_of(token), home .. id_of(batch), 'NX', 'EXAT', ends)
    redis.call('UNLINK', token)
  end
end

-- The first that is offered stays.
function steps.salt(offered)
  return redis.call('SET', 'lookaway:salt', offered, 'NX', 'GET') or offered
end
