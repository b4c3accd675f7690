-- Every change of a batch's state. store.py joins the Lua files into one script.
local GROUP, TENANTS, DEADLINES = 'workers', 'lookaway:tenants', 'lookaway:deadlines'

local function activate(batch)
  local home = home_of(batch)
  if redis.call('RPUSH', home .. 'active', batch) == 1 then redis.call('LPUSH', TENANTS, home) end
end

local function deactivate(batch)
  local active = home_of(batch) .. 'active'
  redis.call('LREM', active, 0, batch)
  if redis.call('EXISTS', active) == 0 then redis.call('LREM', TENANTS, 0, home_of(batch)) end
end

local function drop_work(batch)
  deactivate(batch)
  hold(field(batch, 'content'), id_of(batch), 0)
  redis.call('ZREM', DEADLINES, batch)
  redis.call('UNLINK', batch .. ':items', batch .. ':images', batch .. ':order', batch .. ':places')
end

-- The results become files.
local function conclude(batch)
  local status, home = field(batch, 'closing') or 'completed', home_of(batch)
  redis.call('HSET', batch, 'status', status, status .. '_at', now)
  drop_work(batch)
  local expiry = math.min(field(batch, 'delete_at'), now + field(batch, 'output_seconds'))
  for _, kind in ipairs({ 'output', 'error' }) do
    local id = field(batch, kind .. '_id')
    local file = home .. id
    local pieces = redis.call('LLEN', file .. ':data')
    if pieces > 0 then
      redis.call('HSET', batch, kind .. '_file_id', id)
      redis.call('HSET', file, 'id', id, 'filename', field(batch, 'id') .. '_' .. kind .. '.jsonl',
        'purpose', 'batch_output', 'bytes', field(batch, kind .. '_bytes'), 'pieces', pieces,
        'created_at', now, 'expires_at', expiry)
      redis.call('EXPIREAT', file, expiry)
      redis.call('EXPIREAT', file .. ':data', expiry)
      redis.call('ZADD', home .. 'files', 0, id)
    end
  end
end

-- Items as (id, image, place, body). One follows the first that has its image.
-- Returns the places of those whose id is taken.
function steps.stage(batch, seconds, items)
  local repeated = {}
  for at = 1, #items, 4 do
    local id, image, place, body = unpack(items, at, at + 3)
    if redis.call('HSETNX', batch .. ':places', 'id' .. id, place) == 0 then
      table.insert(repeated, place)
    end
    local first = place
    if image ~= '' and redis.call('HSETNX', batch .. ':places', image, place) == 0 then
      first = redis.call('HGET', batch .. ':places', image)
    end
    redis.call('ZADD', batch .. ':order', first * 1e7 + place, id .. '\n' .. place .. '\n' .. body)
  end
  for _, part in ipairs({ ':places', ':order' }) do
    redis.call('EXPIRE', batch .. part, seconds)
  end
  return repeated
end

function steps.enqueue_staged(batch, seconds)
  local staged = redis.call('ZPOPMIN', batch .. ':order', 500)
  for at = 1, #staged, 2 do redis.call('XADD', batch .. ':items', '*', 'item', staged[at]) end
  redis.call('EXPIRE', batch .. ':items', seconds)
  return #staged
end

-- Returns the batch that the idempotency key stands for: this one, or an earlier one.
function steps.commit(batch, token, record)
  local earlier = token ~= '' and redis.call('GET', token)
  if earlier and redis.call('EXISTS', earlier) == 1 then
    drop_work(batch)
    return earlier
  end
  redis.call('HSET', batch, unpack(record))
  local home, delete_at = home_of(batch), field(batch, 'delete_at')
  if field(batch, 'status') == 'failed' then
    drop_work(batch)
  elseif redis.call('XLEN', batch .. ':items') ~= tonumber(field(batch, 'total'))
    or not hold(field(batch, 'content'), id_of(batch), delete_at) then
    redis.call('UNLINK', batch)
    return redis.error_reply('ERR the staged items were lost')
  else
    redis.call('UNLINK', batch .. ':places')
    redis.call('XGROUP', 'CREATE', batch .. ':items', GROUP, 0)
    redis.call('ZADD', DEADLINES, field(batch, 'expires_at'), batch)
    activate(batch)
  end
  for _, part in ipairs({ '', ':items' }) do
    redis.call('EXPIREAT', batch .. part, delete_at)
  end
  redis.call('ZADD', home .. 'batches', 0, field(batch, 'id'))
  if token ~= '' then redis.call('SET', token, batch, 'EXAT', delete_at) end
  return batch
end

local function claim_from(batch, worker, lease)
  local items = batch .. ':items'
  if redis.call('EXISTS', items) == 0 then return end
  local lapsed = redis.call('XPENDING', items, GROUP, 'IDLE', lease, '-', '+', 1)[1]
  local entry = lapsed and redis.call('XCLAIM', items, GROUP, worker, 0, lapsed[1])[1]
  if not entry then
    local read = redis.call('XREADGROUP', 'GROUP', GROUP, worker, 'COUNT', 1, 'STREAMS', items, '>')
    entry, lapsed = read and read[1][2][1], nil
  end
  if not entry then return end
  local endpoint, content = unpack(redis.call('HMGET', batch, 'endpoint', 'content'))
  return { batch, endpoint, content or '', entry[1], entry[2][2], lapsed and lapsed[4] + 1 or 1 }
end

local function send_to_back(list, value)
  if redis.call('LINDEX', list, -1) == value then return end
  redis.call('LREM', list, 1, value)
  redis.call('RPUSH', list, value)
end

local function claim_for(home, worker, lease, model, fingerprint)
  for _, batch in ipairs(redis.call('LRANGE', home .. 'active', 0, -1)) do
    local wanted = redis.call('HMGET', batch, 'model', 'model_fingerprint')
    local suits = (wanted[1] or model) == model and (wanted[2] or fingerprint) == fingerprint
    local claimed = suits and claim_from(batch, worker, lease)
    if claimed then
      -- A batch of format 1 stays with the first weights that it meets.
      if not wanted[2] then
        redis.call('HSET', batch, 'model', model, 'model_fingerprint', fingerprint)
      end
      send_to_back(home .. 'active', batch)
      send_to_back(TENANTS, home)
      return claimed
    end
  end
end

-- The worker's terms are its model, that model's fingerprint, and JSON of how many items it runs
-- for each of its tenants. The one with the fewest goes first, so slow items take no one's share.
-- Equals take turns, and so do each one's batches.
function steps.claim(worker, lease, terms)
  local homes = redis.call('LRANGE', TENANTS, 0, -1)
  local running, order = #homes > 0 and cjson.decode(terms[3]), {}
  for place, home in ipairs(homes) do
    local count = running[home]
    if count then table.insert(order, { count * #homes + place, home }) end
  end
  table.sort(order, function(one, other) return one[1] < other[1] end)
  for _, tenant in ipairs(order) do
    local claimed = claim_for(tenant[2], worker, lease, terms[1], terms[2])
    if claimed then return claimed end
  end
end

-- Leases as (batch, entry, attempts). An `idle` of 0 renews them, and a long one gives them back.
-- Returns whether each was still this worker's.
function steps.lease(worker, idle, leases)
  local held = {}
  for at = 1, #leases, 3 do
    local items, entry = leases[at] .. ':items', leases[at + 1]
    local ours = redis.call('EXISTS', items) == 1
      and redis.call('XPENDING', items, GROUP, entry, entry, 1, worker)[1]
    if ours then
      redis.call('XCLAIM', items, GROUP, worker, 0, entry, 'IDLE', idle,
        'RETRYCOUNT', leases[at + 2], 'JUSTID')
    end
    table.insert(held, ours and 1 or 0)
  end
  return held
end

-- Results as (entry, file kind, line, JSON of amounts). Only the call that removes an item from
-- the stream records its result, so each has exactly one.
function steps.finish(batch, _, results)
  local items, recorded = batch .. ':items', 0
  for at = 1, #results, 4 do
    local entry, kind, line, amounts = unpack(results, at, at + 3)
    if redis.call('XDEL', items, entry) == 1 then
      redis.call('XACK', items, GROUP, entry)
      local data = home_of(batch) .. field(batch, kind .. '_id') .. ':data'
      if redis.call('RPUSH', data, line) == 1 then
        redis.call('EXPIREAT', data, field(batch, 'delete_at'))
      end
      redis.call('HINCRBY', batch, kind .. '_bytes', #line)
      for name, amount in pairs(cjson.decode(amounts)) do
        redis.call('HINCRBY', batch, name, amount)
      end
      recorded = recorded + 1
    end
  end
  if recorded > 0 and redis.call('XLEN', items) == 0 then conclude(batch) end
  return recorded
end

-- No more items are handed out. Returns why the batch is closing, if it is, and its next items.
function steps.close(batch, why)
  if redis.call('EXISTS', batch) == 0 then drop_work(batch) end
  if redis.call('EXISTS', batch .. ':items') == 0 then return end
  if redis.call('HSETNX', batch, 'closing', why) == 1 then
    deactivate(batch)
    redis.call('ZADD', DEADLINES, 0, batch)
    if why == 'cancelled' then
      redis.call('HSET', batch, 'status', 'cancelling', 'cancelling_at', now)
    end
  end
  local entries = redis.call('XRANGE', batch .. ':items', '-', '+', 'COUNT', 500)
  return { field(batch, 'closing'), field(batch, 'endpoint'), entries }
end

function steps.delete(batch)
  local home = home_of(batch)
  for _, id in ipairs(redis.call('HMGET', batch, 'output_id', 'error_id')) do
    if id then redis.call('UNLINK', home .. id, home .. id .. ':data') end
  end
  drop_work(batch)
  redis.call('UNLINK', batch)
  redis.call('ZREM', home .. 'batches', id_of(batch))
end
