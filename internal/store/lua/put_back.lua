-- Gives a job that was claimed its old place in line.
--#include lanes.lua

-- Inserts a ticket by sequence number. Its place is near the front, so the search gallops
-- from there. Markers have no number, and stay first.
local function insert_in_order(list, ticket)
  local sequence, low, high, later = tonumber(sub(ticket, 1, 16)), 0, NEVER, false
  while low < high do
    local probe = min(2 * low, floor((low + high) / 2))
    local entry = call('LINDEX', list, int(probe))
    if entry and (tonumber(sub(entry, 1, 16)) or 0) <= sequence then
      low = probe + 1
    else
      high, later = probe, entry
    end
  end
  return later and call('LINSERT', list, 'BEFORE', later, ticket) or call('RPUSH', list, ticket)
end

local function put_back(id, msg, sequence, lane, rest)
  call('HSET', TASK .. id, 'msg', msg, 'state', 'aggregating', 'group', GROUP)
  call('ZADD', WAITING, sequence, id)
  call('SADD', ASYNQ .. 'groups', GROUP)
  if state.sorted and tonumber(sequence) > state.sorted then
    return
  end
  local ticket = sequence .. rest
  local aside = ASIDE .. lane .. ' ' .. (select(4, read_ticket(ticket)) or '')
  watch_deadline(ticket)
  if call('EXISTS', aside) == 1 then
    insert_in_order(aside, ticket)
  elseif insert_in_order(LANE .. lane, ticket) == 1 then
    call('ZADD', READY, int(front_of(lane)), lane)
  end
end
