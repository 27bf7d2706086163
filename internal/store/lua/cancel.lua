-- Cancels jobs for good. One that waits is archived now; a running one is marked, and
-- archived when its handler returns. Replies with the state that each job was in.
--#include finish.lua

local cancel_channel = arg()
ignore_memory_cap()

-- LREM searches from one end, so it begins at the one that is nearer in time.
local function leave_pending(id)
  local PENDING = ASYNQ .. 'pending'
  local function since(job)
    return tonumber(call('HGET', TASK .. (job or id), 'pending_since')) or 0
  end
  local middle = (since(call('LINDEX', PENDING, '0')) + since(call('LINDEX', PENDING, '-1'))) / 2
  call('LREM', PENDING, since(id) > middle and '1' or '-1', id)
end

local states = {}
for i, id in ipairs(list_arg()) do
  local job_state, group = unpack(call('HMGET', TASK .. id, 'state', 'group'))
  states[i] = job_state or call('GET', OWN .. 'ended:' .. id) or ''
  if job_state == 'active' then
    call('HSET', RUNS, id, sub(call('HGET', RUNS, id) or '', 1, 32) .. '!')
    call('PUBLISH', cancel_channel, id)
  elseif job_state and job_state ~= 'archived' and job_state ~= 'completed' then
    if job_state == 'pending' then
      leave_pending(id)
    elseif job_state ~= 'aggregating' then
      call('ZREM', ASYNQ .. job_state, id)
    elseif call('ZREM', ASYNQ .. 'g:' .. group, id) == 1 and call('EXISTS', ASYNQ .. 'g:' .. group) == 0 then
      call('SREM', ASYNQ .. 'groups', group)
    end
    archive_because(id, CANCELLED)
  end
end
return states
