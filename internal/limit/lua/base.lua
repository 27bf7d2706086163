-- What every script shares.
--#include clock.lua

-- Arguments are read in order. A list is its length followed by its values.
local argc = 0

local function arg()
  argc = argc + 1
  return ARGV[argc]
end

local function number_arg()
  return tonumber(arg())
end

local function list_arg()
  local n = number_arg()
  argc = argc + n
  return {unpack(ARGV, argc - n + 1, argc)}
end

-- Runs a command that takes any number of values, unless there are none.
local function batch(command, key, values)
  if values[1] then
    return call(command, key, unpack(values))
  end
end

-- Redis keeps a small sorted set or hash as a list, which it searches for each member of a
-- batch; that took a third of a step's time. One long member, however briefly there,
-- makes it a hash table.
local function long_member()
  return string.rep(' ', 65) -- no id or value is blank
end

local function add_scored(key, scored)
  if not scored[16] then
    return batch('ZADD', key, scored)
  end
  call('ZADD', key, '0', long_member(), unpack(scored))
  return call('ZREM', key, long_member())
end

local function set_fields(key, fields)
  if not fields[32] then
    return batch('HSET', key, fields)
  end
  call('HSET', key, long_member(), '', unpack(fields))
  return call('HDEL', key, long_member())
end

local function append(list, a, b)
  local n = #list
  list[n + 1], list[n + 2] = a, b
end

-- The first member of a sorted set and its score; NEVER if the set is empty.
local function first_of(key)
  local first = call('ZRANGE', key, '0', '0', 'WITHSCORES')
  return first[1], tonumber(first[2]) or NEVER
end

-- At its memory cap, Redis refuses a script whose first write could grow and lets
-- any other run to its end. Scripts that free memory call this before they write.
local function ignore_memory_cap()
  call('DEL', KEYS[1] .. ':none')
end

-- Lua makes every function anew in each call. For each local that one captures, it walks
-- the list of all captured locals, but it copies an enclosing function's upvalue at once.
--#nest
