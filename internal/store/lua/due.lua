-- Jobs that a worker must read before they can wait in a lane, by where they are.
--#include finish.lua

local BATCH = 256

local function due_by_score(set, from, to, most)
  return call('ZRANGEBYSCORE', set, from, to, 'LIMIT', '0', int(most))
end

local due = {}

function due.pending()
  local newest_first, ids = call('LRANGE', ASYNQ .. 'pending', int(-BATCH), '-1'), {}
  for i = 1, #newest_first do
    ids[i] = newest_first[#newest_first + 1 - i]
  end
  return ids
end

-- A stock client cuts the fraction off a time, so its tasks are due when that second is over.
function due.scheduled()
  local this_second = '(' .. int(floor(now / 1e6))
  local ids = due_by_score(ASYNQ .. 'scheduled', '-inf', this_second, BATCH)
  if not ids[BATCH] then
    for _, id in ipairs(due_by_score(ASYNQ .. 'scheduled', this_second, seconds(now - 500), BATCH - #ids)) do
      ids[#ids + 1] = id
    end
  end
  return ids
end

function due.retry()
  return due_by_score(ASYNQ .. 'retry', '-inf', seconds(now - 500), BATCH)
end

function due.unsorted()
  return state.sorted and due_by_score(WAITING, '(' .. int(state.sorted), '+inf', BATCH) or {}
end

function due.abandoned()
  return due_by_score(LEASES, '-inf', seconds(now - 500), 64)
end

local function first_time(set)
  return min(select(2, first_of(set)) * 1e6, NEVER)
end

-- When any of the above will next have a job.
local function next_due()
  if state.sorted or call('EXISTS', ASYNQ .. 'pending') == 1 then
    return now
  end
  local scheduled = first_time(ASYNQ .. 'scheduled')
  if scheduled % 1e6 == 0 and scheduled < NEVER then
    local ours = call('ZRANGEBYSCORE', ASYNQ .. 'scheduled', '(' .. int(scheduled / 1e6), '+inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]
    scheduled = min(scheduled + 1e6, (tonumber(ours) or NEVER) * 1e6)
  end
  return min(scheduled, first_time(ASYNQ .. 'retry'), first_time(LEASES))
end
