-- Lease semaphore. One sorted set holds every lease of the limit, scored by its end.
-- A lease is named by its owner (32 characters, of which the first 16 are the fencing
-- token) and the value. A hash counts the leases of each value, and changes only
-- when the set does, so a second release does nothing.
--#include line.lua

local slots = {}
algorithms.slots = slots

-- When leases that this script takes or renews will end.
local lease_ends = now

local function values_of(leases)
  local values = {}
  for i = 1, #leases do
    values[i] = sub(leases[i], OWNER_LENGTH + 1)
  end
  return values
end

local function count_leases(limit)
  local counts = {}
  for _, value in ipairs(values_of(call('ZRANGE', limit.leases, '0', '-1'))) do
    counts[value] = (counts[value] or 0) + 1
  end
  return counts
end

-- If one of the leases was not in the set, all that remain are counted again.
local function drop_leases(limit, leases)
  local counted = (batch('ZREM', limit.leases, leases) or 0) < #leases and count_leases(limit)
  local meters = prefetch(limit, values_of(leases))
  for i = 1, #meters do
    local m = meters[i]
    if counted then
      m.used = counted[m.value] or 0
    elseif m.used > 0 then
      m.used = m.used - 1
    end
    touch(m)
    free(limit, m.value)
  end
  for i = 1, #meters do
    if limit.awaited == false then
      break
    end
    waiters.hand_over(meters[i])
  end
end

function slots.open(limit)
  limit.leases, limit.counts, limit.taken = limit.key .. ':leases', limit.key .. ':used', {}
  limit.expiry = select(2, first_of(limit.leases))
  if limit.expiry <= now then
    drop_leases(limit, call('ZRANGEBYSCORE', limit.leases, '-inf', int(now), 'LIMIT', '0', '256'))
    limit.expiry = select(2, first_of(limit.leases))
  end
end

function slots.fetch(limit, values)
  return batch('HMGET', limit.counts, values)
end

function slots.load(m, count)
  if count == nil then
    count = call('HGET', m.limit.counts, m.value)
  end
  m.used = count and count + 0 or 0
end

-- A release wakes those who wait. The time returned is for a holder that died.
function slots.earliest(m, at, _, size)
  if m.used < size then
    return at
  end
  return max(min(m.limit.expiry, lease_ends), at + 100000)
end

function slots.take(m, _, _, _, owner)
  local limit = m.limit
  if limit.term ~= lease_ends then
    limit.term, limit.ends = lease_ends, int(lease_ends)
  end
  m.used = m.used + 1
  append(limit.taken, limit.ends, owner .. m.value)
end

function slots.room(m, size)
  return size - m.used, now
end

-- Those of the named leases that are still held.
local function held_leases(limit, leases)
  local held, ends = {}, batch('ZMSCORE', limit.leases, leases)
  for i = 1, #leases do
    if ends[i] then
      held[#held + 1] = leases[i]
    end
  end
  return held
end

-- A lease is nearly always still held. For a batch, it is cheaper to count a small set
-- again when one is not, than to ask about each. It must come before any take.
local function release_leases(limit, leases)
  local trust = #leases >= 8 and call('ZCARD', limit.leases) <= 5000
  drop_leases(limit, trust and leases or held_leases(limit, leases))
end

-- Extends the leases that are still held, and returns them. It writes at once, or
-- saving would bring back a lease that the script goes on to release.
local function renew_leases(limit, leases)
  local held, ends, scored = held_leases(limit, leases), int(lease_ends), {}
  for i = 1, #held do
    append(scored, ends, held[i])
  end
  if held[1] then
    limit.extended = call('ZADD', limit.leases, 'GT', unpack(scored))
  end
  return held
end

function slots.save(limit, meters)
  local counts, unused = {}, {}
  for i = 1, #meters do
    local m = meters[i]
    if m.used > 0 then
      append(counts, m.value, m.used == 1 and '1' or int(m.used))
    else
      unused[#unused + 1] = m.value
    end
  end
  set_fields(limit.counts, counts)
  batch('HDEL', limit.counts, unused)
  if add_scored(limit.leases, limit.taken) or limit.extended then
    local keep = ttl((call('ZRANGE', limit.leases, '-1', '-1', 'WITHSCORES')[2] or now) + 60e6)
    call('PEXPIRE', limit.leases, keep)
    call('PEXPIRE', limit.counts, keep)
    limit.taken, limit.extended = {}, false
  end
end
