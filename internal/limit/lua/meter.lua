-- A limit is a table decoded from Limit.Wire. A meter is its state for one value,
-- such as one phone number. Meters are read once, changed in memory, and written
-- by save_limits, so a batch costs little more than a single start.
--
-- An algorithm has:
--   open(limit)                    optional: once, before any meter is read
--   fetch(limit, values)           optional: reads the stored states of many values at once
--   load(m, stored)                reads the meter, unless fetch has
--   earliest(m, at, cost, size)    `at` if a start fits then, else when to ask again
--   take(m, at, cost, size, owner) charges a start that fits; may return the last moment for it
--   refund(m, at, cost, size)      optional: undoes a take
--   room(m, size)                  the cost that fits now, and when all room will be back
--   save(limit, meters)            writes the meters that changed
--#include size.lua

local algorithms = {}
local opened, limits_by_name = {}, {}

local function open_limit(limit)
  local known = limits_by_name[limit.name]
  if known and known.kind == limit.kind then
    return known
  end
  limits_by_name[limit.name], opened[#opened + 1] = limit, limit
  limit.algorithm, limit.meters, limit.changed, limit.freed = algorithms[limit.kind], {}, {}, {}
  limit.adjusted = call('EXISTS', (limit.whole or limit.key) .. ':sizes', limit.key .. ':holds') > 0
  if limit.algorithm.open then
    limit.algorithm.open(limit)
  end
  return limit
end

local function meter(limit, value, stored)
  local m = limit.meters[value]
  if not m then
    -- Naming the fields that most algorithms set saves growing the table.
    m = {limit = limit, value = value, changed = false, key = false, used = nil, newest = nil, stored = nil, fresh = nil}
    limit.meters[value] = m
    if limit.tiers or limit.adjusted then
      adjust(m, limit)
    end
    limit.algorithm.load(m, stored)
  end
  return m
end

-- Returns the values' meters, read at once by the algorithm's fetch.
local function prefetch(limit, values)
  local meters = limit.algorithm.fetch(limit, values) or {}
  for i = 1, #values do
    meters[i] = meter(limit, values[i], meters[i])
  end
  return meters
end

-- A fetch for algorithms that keep each value's state in a string.
local function fetch_strings(infix)
  return function(limit, values)
    local keys, prefix = {}, limit.key .. infix
    for i = 1, #values do
      keys[i] = prefix .. values[i]
    end
    return call('MGET', unpack(keys))
  end
end

local function touch(m)
  if not m.changed then
    local changed = m.limit.changed
    m.changed, changed[#changed + 1] = true, m
  end
end

-- `at` if the meter has room for cost then; otherwise when to ask again.
local function earliest(m, at, cost)
  if m.held and m.held > at then
    return m.held
  end
  local limit = m.limit
  if cost == 1 and not m.size and not limit.hours then
    return limit.algorithm.earliest(m, at, 1, limit.size)
  end
  local size, changes = size_at(m, at)
  if size == 0 or (cost > size and cost > (m.limit.burst or 0)) then
    return changes > at and changes or at + 1000
  end
  local ready = m.limit.algorithm.earliest(m, at, cost, size)
  return (ready > changes and changes > at) and changes or ready
end

-- Charges a start at `at`, and returns the last moment at which it may happen.
local function take(m, at, cost, owner)
  local limit = m.limit
  local size, changes = m.size or limit.size, nil
  if limit.hours or m.size_ends then
    size, changes = size_at(m, at)
  end
  touch(m)
  local last = limit.algorithm.take(m, at, cost, size, owner) or (limit.late and at + limit.late) or NEVER
  return (limit.hours and changes < last) and changes or last
end

-- Notes that a value has room sooner than those who wait for it were told.
local function free(limit, value)
  limit.freed[#limit.freed + 1] = value
end

local function refund(m, at, cost)
  if m.limit.algorithm.refund then
    touch(m)
    m.limit.algorithm.refund(m, at, cost, (size_at(m, at)))
    free(m.limit, m.value)
  end
end
