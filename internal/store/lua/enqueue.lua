-- Adds jobs. Replies "stale" if the producer's policy is not the current one, and
-- otherwise "ok" with a letter per job: added, id known, not unique, full, key full.
-- The letters are kept as a receipt, which answers the call if it is sent again.
--#include lanes.lua

local receipt_key, serial, version = OWN .. 'producer:' .. arg(), arg(), arg()
local capacity, key_capacity, stop_at_refusal = number_arg(), number_arg(), arg() == '1'
local ordered = arg() == '1'
local RECEIPT_LIFE = '120000'

local last_serial, receipt = string.match(call('GET', receipt_key) or '0 ', '(%d+) (%a*)')
if tonumber(last_serial) >= tonumber(serial) then
  call('PEXPIRE', receipt_key, RECEIPT_LIFE) -- a write, so that WAIT covers the first call too
  return {'ok', receipt}
end
if version ~= state.version then
  return {'stale', ''}
end

local room = NEVER
if capacity > 0 then
  room = capacity - call('ZCARD', WAITING) - call('LLEN', ASYNQ .. 'pending')
    - call('ZCARD', ASYNQ .. 'scheduled') - call('ZCARD', ASYNQ .. 'retry')
end

-- In strict order, a job must not pass the stock tasks that no worker has sorted yet.
local as_pending = state.released or (ordered and call('EXISTS', ASYNQ .. 'pending') == 1)

local function is_unfinished(id)
  local job_state = call('HGET', TASK .. id, 'state')
  return job_state and job_state ~= 'archived' and job_state ~= 'completed'
end

-- An inspector removes jobs without telling us, so a full key is checked for those.
local function key_is_full(lane)
  local owned = OWNED .. sub(lane, 5)
  if call('SCARD', owned) < key_capacity then
    return false
  end
  save_state() -- fails at the memory cap, which a removal as the first write would lift
  for _, id in ipairs(call('SRANDMEMBER', owned, '8')) do
    if not is_unfinished(id) or call('HGET', TASK .. id, 'owned') ~= owned then
      uncount(id, owned)
    end
  end
  return call('SCARD', owned) >= key_capacity
end

local function refusal(id, lane, chosen, lock)
  if chosen and call('EXISTS', TASK .. id, OWN .. 'ended:' .. id) > 0 then
    return 'k'
  end
  local holder = lock and call('GET', lock)
  if holder and is_unfinished(holder) then
    return 'u'
  elseif room < 1 then
    return 'f'
  elseif key_capacity > 0 and key_is_full(lane) then
    return 'p'
  end
end

local function schedule(id, msg, due)
  call('HSET', TASK .. id, 'msg', msg, 'state', 'scheduled')
  call('ZADD', ASYNQ .. 'scheduled', seconds(due + 500), id)
  if call('ZRANK', ASYNQ .. 'scheduled', id) == 0 then
    wake_workers()
  end
end

-- A job is its lane, id, message and ticket. Its options, named by letters, come first.
local letters = {}
while ARGV[argc + 1] do
  local chosen, due, lock, lock_life = false, now, false, 0
  while #ARGV[argc + 1] == 1 do
    local option = arg()
    if option == 'i' then
      chosen = true
    elseif option == 'd' then
      due = max(now + number_arg(), number_arg())
    else
      lock, lock_life = arg(), number_arg()
    end
  end
  local lane, id, msg, rest = unpack(ARGV, argc + 1, argc + 4)
  argc = argc + 4
  local letter = refusal(id, lane, chosen, lock)
  letters[#letters + 1] = letter or 'a'
  if not letter then
    room = room - 1
    if due > now then
      schedule(id, msg, due)
    elseif as_pending then
      call('HSET', TASK .. id, 'msg', msg, 'state', 'pending', 'pending_since', int(now) .. '000')
      call('LPUSH', ASYNQ .. 'pending', id)
    else
      call('HSET', TASK .. id, 'msg', msg, 'state', 'aggregating', 'group', GROUP)
      place(id, lane, rest)
    end
    if chosen then
      call('HSET', TASK .. id, 'chosen', '1')
    end
    if lock then
      call('SET', lock, id, 'PX', ttl(due + lock_life))
      call('HSET', TASK .. id, 'unique_key', lock)
    end
    if key_capacity > 0 then
      count_for_key(id, lane)
    end
  elseif stop_at_refusal then
    break
  end
end

save_places()
receipt = table.concat(letters)
call('SET', receipt_key, serial .. ' ' .. receipt, 'PX', RECEIPT_LIFE)
return {'ok', receipt}
