-- Returns the policy's version and whether the index is incomplete. For each source with
-- jobs that are due, its name follows, and lists of their ids, their messages and, if
-- they were abandoned, their owners.
--#include due.lua

local reply, room, bytes = {state.version, state.sorted and 1 or 0}, 2 * BATCH, 1048576

for _, source in ipairs({'abandoned', 'retry', 'unsorted', 'scheduled', 'pending'}) do
  local ids, msgs, owners = due[source](), {}, {}
  for i = 1, min(#ids, room) do
    if bytes < 0 then
      break
    end
    msgs[i] = call('HGET', TASK .. ids[i], 'msg') or ''
    owners[i] = source == 'abandoned' and sub(call('HGET', RUNS, ids[i]) or '', 1, 32) or nil
    bytes = bytes - #msgs[i]
  end
  if msgs[1] then
    room = room - #msgs
    append(reply, source, ids)
    append(reply, msgs, owners)
  end
end
return reply
