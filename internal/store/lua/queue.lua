-- A queue's keys and its state. KEYS[1] is "sluice:{queue}:state".
-- asynq's keys are the truth about jobs; those under OWN add what Sluice needs.
--#include base.lua

local OWN = sub(KEYS[1], 1, -6)
local ASYNQ = 'asynq' .. sub(OWN, 7)

local GROUP = 'sluice'
local TASK = ASYNQ .. 't:'
local WAITING = ASYNQ .. 'g:sluice' -- id, scored by its sequence number
local TIMERS = OWN .. 'timers'      -- gate, scored by when it opens; also the channel that wakes workers

local state = call('HMGET', KEYS[1], 'version', 'index', 'sorted', 'clock', 'turn', 'idle', 'released', 'troubled', 'pulls', 'tally')
state = {
  version = state[1] or '',    -- of the policy
  index = state[2] or '',      -- names the keys of the index in use
  sorted = tonumber(state[3]), -- while the index is being built: the last sequence number in it
  clock = tonumber(state[4]) or 0,
  turn = tonumber(state[5]) or 0,
  idle = state[6],             -- some worker has room and sleeps
  released = state[7],         -- stock servers have the queue
  troubled = tonumber(state[8]) or 0, -- until when a breaker may have a record
  pulls = state[9],            -- a cancellation by filter is under way: see pulled.lua
  tally = state[10],           -- see tally.lua
}

-- Sequence numbers and fencing tokens are times, made unique. They keep rising
-- even if Redis restarts empty, and they give a waiting job's age.
local function next_number()
  state.clock = max(state.clock + 1, now)
  return int(state.clock)
end

local function save_state()
  call('HSET', KEYS[1], 'clock', int(state.clock), 'turn', int(state.turn))
end

local function wake_workers()
  call('PUBLISH', TIMERS, '')
end

-- asynq scores in seconds. A score of ours is never whole, which tells it from a
-- stock client's, whose fraction was cut off.
local function seconds(time)
  local millis = floor(time / 1000)
  return format('%d.%03d5', floor(millis / 1000), millis % 1000)
end

-- asynq lists a group for as long as it has members.
local function leave_group(ids)
  if batch('ZREM', WAITING, ids) and call('EXISTS', WAITING) == 0 then
    call('SREM', ASYNQ .. 'groups', GROUP)
  end
end
