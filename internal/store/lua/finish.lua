-- The end of a job.
--#include lanes.lua

local RUNS = OWN .. 'runs' -- id of an active job to its owner, followed by "!" if it is to be cancelled
local ACTIVE, LEASES = ASYNQ .. 'active', ASYNQ .. 'lease'

local CANCELLED = 'sluice: cancelled'
local EXPIRED = 'sluice: expired before it could start'
local ID_MEMORY = '86400'

-- Lets go of what a job holds besides its record. A unique lock may have expired
-- and passed to another job.
local function let_go(id, ending)
  local lock, chosen, owned = unpack(call('HMGET', TASK .. id, 'unique_key', 'chosen', 'owned'))
  if lock and lock ~= '' and call('GET', lock) == id then
    call('DEL', lock)
  end
  if chosen then
    call('SET', OWN .. 'ended:' .. id, ending, 'EX', ID_MEMORY)
  end
  if owned then
    uncount(id, owned)
  end
end

-- Archives a job that has left its list or set. Unlike asynq, this trims nothing.
local function archive(id, msg)
  call('HSET', TASK .. id, 'msg', msg, 'state', 'archived', 'group', '')
  call('ZADD', ASYNQ .. 'archived', seconds(now), id)
  let_go(id, 'archived')
end

-- In protobuf a later field replaces an earlier one, so the error text (field 7,
-- with a length of two bytes) can be set without parsing the message. It is copied all
-- the same, so this returns its size.
local function archive_because(id, reason)
  local msg, gate, parked = unpack(call('HMGET', TASK .. id, 'msg', 'gate', 'parked'))
  -- Jobs that were parked for this one's sake are looked at again: see wait.lua.
  if gate and call('ZADD', GATE .. gate, 'XX', 'CH', '0', parked) == 1 then
    call('ZADD', TIMERS, '0', gate)
    wake_workers()
  end
  if msg then
    archive(id, msg .. string.char(58, 128 + #reason % 128, floor(#reason / 128)) .. reason)
  end
  return msg and #msg or 0
end
