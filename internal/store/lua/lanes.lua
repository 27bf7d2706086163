-- The index over waiting jobs. It can be thrown away and built again.
--
-- A lane is a list of the tickets of one priority and key, oldest first. Its name is
-- a rank of four digits (lower goes first) and the key. Lanes take turns in READY,
-- unless they are parked at a gate.
--
-- A ticket is "<sequence> <id>", or "<sequence>,<cost>,<deadline>,<values> <id>",
-- where "!" in place of the first comma says that the job has one attempt left.
-- It is good only while WAITING scores that id with that sequence number, since an
-- inspector may have moved the job, and its id may have been used again.
--#include queue.lua

local INDEX = OWN .. 'x' .. state.index .. ':'
local READY, LANE, ASIDE, GATE = INDEX .. 'ready', INDEX .. 'l:', INDEX .. 'a:', INDEX .. 'g:'
local DEADLINES = INDEX .. 'deadlines' -- ticket, scored by its deadline
local OWNED = INDEX .. 'k:'            -- the unfinished jobs of a key, if its capacity is limited

local RANK = 2 ^ 42
local SPACE = 32

local function front_of(lane)
  return sub(lane, 1, 4) * RANK
end

local function back_of(lane)
  state.turn = state.turn + 1
  return int(front_of(lane) + state.turn)
end

-- Returns a ticket's id, cost, deadline (or nil) and values (or nil).
local function read_ticket(ticket)
  if string.byte(ticket, 17) == SPACE then
    return sub(ticket, 18), 1
  end
  local cost, deadline, values, id = string.match(ticket, '^.(%d+),(%d+),([^ ]*) (.*)$', 17)
  return id, tonumber(cost), deadline ~= '0' and deadline or nil, values ~= '' and values or nil
end

local function is_good(sequence, score)
  return score == sequence or tonumber(score) == tonumber(sequence)
end

local function watch_deadline(ticket)
  local _, _, deadline = read_ticket(ticket)
  if deadline then
    call('ZADD', DEADLINES, deadline, ticket)
  end
end

local function count_for_key(id, lane)
  local owned = OWNED .. sub(lane, 5)
  call('SADD', owned, id)
  call('SADD', INDEX .. 'owners', owned)
  call('HSET', TASK .. id, 'owned', owned)
end

local function uncount(id, owned)
  if call('SREM', owned, id) == 1 and call('EXISTS', owned) == 0 then
    call('SREM', INDEX .. 'owners', owned)
  end
end

-- Jobs are placed in memory and written by save_places.
local joining, new_lanes, tickets_of = {}, {}, {}

local function add_ticket(lane, ticket)
  local tickets = tickets_of[lane]
  if tickets then
    tickets[#tickets + 1] = ticket
  else
    tickets_of[lane], new_lanes[#new_lanes + 1] = {ticket}, lane
  end
  if string.byte(ticket, 17) ~= SPACE then
    watch_deadline(ticket)
  end
end

-- Puts a job at the back. `rest` is its ticket without the sequence number.
-- Until the index is complete the job only joins WAITING, and is sorted in its turn.
local function place(id, lane, rest)
  local sequence = next_number()
  append(joining, sequence, id)
  if state.version ~= '' and not state.sorted then
    add_ticket(lane, sequence .. rest)
  end
end

local function save_places()
  if add_scored(WAITING, joining) then
    call('SADD', ASYNQ .. 'groups', GROUP)
  end
  local ready, is_new = {}, {}
  for i = 1, #new_lanes do
    local lane = new_lanes[i]
    local tickets = tickets_of[lane]
    if call('RPUSH', LANE .. lane, unpack(tickets)) == #tickets then
      append(ready, back_of(lane), lane)
      is_new[lane] = true
    end
  end
  if ready[1] then
    call('ZADD', READY, 'NX', unpack(ready))
  end
  -- A lane behind another changes nothing for a worker that sleeps.
  if state.sorted or (ready[1] and is_new[call('ZRANGE', READY, '0', '0')[1]]) then
    wake_workers()
  end
  save_state()
end
