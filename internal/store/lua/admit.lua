-- Moves jobs that peek returned into their lanes, in order. It stops at the first job
-- that the worker has not read, or that changed since. Replies "stale" or "ok".
--#include due.lua

local version, count_keys = arg(), arg() == '1'
if version ~= state.version then
  return {'stale'}
end
ignore_memory_cap()

local sources = {}
for _, source in ipairs(list_arg()) do
  sources[source] = true
end

-- The position in ARGV of each job's message, which its lane and ticket follow.
local row_of = {}
for i = argc + 1, #ARGV, 4 do
  row_of[ARGV[i]] = i + 1
end

-- Calls move(id, lane, rest) for the due jobs of a source. Returns the ids that
-- may leave it, and whether that is all of them.
local function admit(source, move)
  local ids, moved = due[source](), {}
  for i = 1, #ids do
    local id, row = ids[i], row_of[ids[i]]
    local msg = row and call('HGET', TASK .. id, 'msg')
    if not row or (msg or '') ~= ARGV[row] then
      break
    end
    moved[i] = id
    if msg or source == 'unsorted' then
      move(id, ARGV[row + 1], ARGV[row + 2])
    end
  end
  return moved, #moved == #ids and #ids < BATCH
end

local function join(id, lane, rest)
  call('HSET', TASK .. id, 'state', 'aggregating', 'group', GROUP)
  place(id, lane, rest)
  if count_keys then
    count_for_key(id, lane)
  end
end

-- A task of another asynq group goes to that group, as a stock server would send it.
local function forward(id, lane, rest)
  local group = call('HGET', TASK .. id, 'group')
  if not group or group == '' or group == GROUP then
    return join(id, lane, rest)
  end
  call('HSET', TASK .. id, 'state', 'aggregating')
  call('ZADD', ASYNQ .. 'g:' .. group, int(now / 1e6), id)
  call('SADD', ASYNQ .. 'groups', group)
end

if state.sorted then
  local sorted = state.sorted
  local _, complete = admit('unsorted', function(id, lane, rest)
    sorted = tonumber(call('ZSCORE', WAITING, id))
    add_ticket(lane, format('%016d', sorted) .. rest)
    if count_keys then
      count_for_key(id, lane)
    end
  end)
  if complete then
    call('HDEL', KEYS[1], 'sorted')
  else
    call('HSET', KEYS[1], 'sorted', int(sorted))
  end
  state.sorted = not complete and sorted
end

for _, source in ipairs({'retry', 'scheduled'}) do
  if sources[source] then
    batch('ZREM', ASYNQ .. source, (admit(source, forward)))
  end
end

if sources.pending then
  local moved = admit('pending', function(id, lane, rest)
    call('HDEL', TASK .. id, 'pending_since')
    join(id, lane, rest)
  end)
  call('LTRIM', ASYNQ .. 'pending', '0', int(-#moved - 1))
end

save_places()
return {'ok'}
