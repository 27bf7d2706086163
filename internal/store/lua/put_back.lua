-- Gives a job that was claimed its old place in line.
--#include lanes.lua

-- Inserts a ticket among the first of a list, by sequence number.
local function insert_in_order(list, ticket)
  local sequence, last = tonumber(sub(ticket, 1, 16)), nil
  for _, length in ipairs({'3', '255'}) do
    for _, entry in ipairs(call('LRANGE', list, '0', length)) do
      if (tonumber(sub(entry, 1, 16)) or 0) > sequence then
        return call('LINSERT', list, 'BEFORE', entry, ticket)
      end
      last = entry
    end
  end
  return last and call('LINSERT', list, 'AFTER', last, ticket) or call('LPUSH', list, ticket)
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
