-- Closes the circuit of a key, or lists circuits that are open or ramp: the queue's, so many
-- of the latest, and those of the keys asked for. For each it gives the key, when it opened
-- (0: it ramps), when its ramp began, its next probe, and its failures in a row.
--#include circuit.lua

if arg() == 'close' then
  local key = arg()
  call('DEL', CIRCUIT .. key)
  call('ZREM', TRIPPED, key)
  if key == WHOLE then
    call('UNLINK', STREAK)
  end
  wake_circuit(key)
  return {}
end

local most, asked = arg(), list_arg()
local list, seen = {}, {}

local function describe(key)
  if seen[key] then
    return
  end
  seen[key] = true
  local c = read_circuit(key, call('GET', CIRCUIT .. key))
  if c.opened > 0 or ramp_end(c) > now then
    list[#list + 1] = {key, c.opened, c.ramp, c.opened > 0 and max(c.next, now) or 0, c.failed}
  end
end

describe(WHOLE)
for _, key in ipairs(call('ZREVRANGEBYSCORE', TRIPPED, '+inf', int(now), 'LIMIT', '0', most)) do
  describe(key)
end
for i, tripped in ipairs(batch('ZMSCORE', TRIPPED, asked) or {}) do
  if tripped then
    describe(asked[i])
  end
end
return list
