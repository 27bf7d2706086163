-- A worker's heartbeat on a queue, with a bounded share of the housekeeping.
-- Replies with the time, the policy's version, whether this worker should publish
-- its own, when that first appeared, whether work is left, a retired index, whether any
-- breaker may be open or ramp, and how many workers share its policy.
--#include elect.lua
--#include reindex.lua
--#include finish.lua
--#include circuit.lua

local worker, digest, appeared, life, known_format = arg(), arg(), arg(), number_arg(), number_arg()
local BATCH, more = '256', false

-- What a newer release has stored would look like damage here.
if tonumber(string.match(call('HGET', KEYS[1], 'policy') or '', '"format":(%d+)') or 0) > known_format then
  return {now, state.version, 0, tonumber(appeared), 0, '', 0, 0}
end
ignore_memory_cap()

-- Takes members off a set, until `finish` has dealt with a batch of them or of bytes.
local function take_overdue(set, score, finish)
  local members, taken, bytes = call('ZRANGEBYSCORE', set, '-inf', score, 'LIMIT', '0', BATCH), {}, 524288
  while members[#taken + 1] and bytes > 0 do
    taken[#taken + 1] = members[#taken + 1]
    bytes = bytes - finish(taken[#taken])
  end
  batch('ZREM', set, taken)
  more = more or bytes <= 0 or #taken == tonumber(BATCH)
end

take_overdue(ASYNQ .. 'completed', seconds(now - 500), function(id)
  call('DEL', TASK .. id)
  return 0
end)

take_overdue(DEADLINES, int(now), function(ticket)
  local id = read_ticket(ticket)
  if not is_good(sub(ticket, 1, 16), call('ZSCORE', WAITING, id)) then
    return 0
  end
  leave_group({id})
  return archive_because(id, EXPIRED)
end)

-- An active job without a lease gets one that has ended, and so is recovered.
if call('LLEN', ACTIVE) > call('ZCARD', LEASES) then
  local ids = call('LRANGE', ACTIVE, '-2000', '-1')
  for i, ends in ipairs(batch('ZMSCORE', LEASES, ids)) do
    if not ends then
      call('ZADD', LEASES, '0', ids[i])
    end
  end
end

-- After a change of policy, every gate becomes due.
local sweep, current_digest = unpack(call('HMGET', KEYS[1], 'sweep', 'digest'))
if sweep then
  local page = call('ZSCAN', TIMERS, sweep, 'COUNT', BATCH)
  for i = 1, #page[2], 2 do
    call('ZADD', TIMERS, '0', page[2][i])
  end
  if page[1] == '0' then
    call('HDEL', KEYS[1], 'sweep')
  else
    more = call('HSET', KEYS[1], 'sweep', page[1])
  end
  wake_workers()
end

-- Jobs wait, but the index knows none: it was damaged, or they came by another door.
if state.version ~= '' and not state.sorted and call('EXISTS', READY, TIMERS) == 0 and call('EXISTS', WAITING) == 1 then
  reindex()
end

-- No job is left, but keys still count some: an inspector removed those.
if call('EXISTS', INDEX .. 'owners') == 1
  and call('EXISTS', WAITING, ACTIVE, ASYNQ .. 'pending', ASYNQ .. 'scheduled', ASYNQ .. 'retry') == 0 then
  reindex()
end

local elected, first_seen = stand_for(digest, appeared, worker, now + life)
return {now, state.version, (elected and digest ~= current_digest) and 1 or 0, first_seen,
  more and 1 or 0, call('SRANDMEMBER', OWN .. 'retired') or '', state.troubled > now and call('EXISTS', TRIPPED) or 0,
  call('ZCOUNT', OWN .. 'workers:' .. digest, '(' .. int(now), '+inf')}
