-- One turn of one lane: its first job that can start does, and those before it are
-- dropped, archived or stepped aside.
--#include wait.lua
--#include popped.lua
--#include pulled.lua

local STARTED, LEFT, STOPPED = 1, 2, 3 -- a job started; the lane is empty or parked; the step is over

-- What a step may still do: jobs to claim, entries to look at, bytes to return.
local want, budget, bytes = 0, 400, 1048576
local ahead, cautious = 0, false -- how many of those jobs no handler is free for; whether one was left for that
local token, blocked_until, blocked_by

-- The claims. Times are the first and last moment to start, from now, if any limit sets them.
local claimed, claim_ids, claim_owners, claim_msgs, claim_times = 0, {}, {}, {}, {}
local dropped = {} -- ids that leave WAITING without a claim

-- Lua copies and hashes every byte that it reads. After one large message, the others
-- are given as '' for the worker to read itself.
local any_large = false

local function start(id, sequence, at, cost)
  local task = TASK .. id
  local msg = any_large and call('EXISTS', task) == 1 and '' or call('HGET', task, 'msg')
  if not msg then
    dropped[#dropped + 1] = id
    return
  end
  call('HSET', task, 'state', 'active', 'group', '')
  local owner = token .. sequence
  any_large = any_large or #msg > 4096
  claimed, want, bytes = claimed + 1, want - 1, bytes - #msg
  claim_ids[claimed], claim_owners[claimed], claim_msgs[claimed] = id, owner, msg
  local last = charge(at, cost, owner)
  if timed then
    claim_times[2 * claimed - 1], claim_times[2 * claimed] = ceil(at) - now, floor(min(last - now, 1e12))
    budget = budget - cost / 100 -- an exact window writes each unit
  end
  return STARTED
end

-- Deals with the job of a good ticket. Returns the turn's result, if the turn is
-- over, and where the ticket goes: it is 'used', or 'aside', or stays.
local function try_job(lane, ticket, id, sequence, marker)
  if state.pulls then
    local cancelled, size = cancel_if_pulled(id, lane.key)
    bytes, budget = bytes - size, budget - (cancelled and 3 or 1)
    if cancelled then
      dropped[#dropped + 1] = id
      return STARTED, 'used' -- it spends the lane's turn, so other lanes go on meanwhile
    end
  end
  local _, cost, deadline, values, aside = nil, 1
  if #ticket > #id + 17 then
    -- The death of its worker would archive a job on its last attempt, started or not.
    if want <= ahead and sub(ticket, 17, 17) == '!' then
      want, cautious = 0, true
      return STOPPED
    end
    _, cost, deadline, values = read_ticket(ticket)
    aside = values and side_limits[1] and lane.name .. ' ' .. values
  end
  if aside and not marker and next_timer < NEVER and call('RPUSHX', ASIDE .. aside, ticket) > 0 then
    return nil, 'used'
  end
  local on_lane = consider(lane.key, values)
  local at, queue_blocker = queue_room(cost)
  local reason = (deadline or cost > 1) and objection(at, cost, deadline)
  if reason then
    dropped[#dropped + 1] = id
    bytes = bytes - archive_because(id, reason)
    return nil, 'used'
  end
  if on_lane > 0 then
    local m, ends, saved = blocker_of(1, on_lane, lane.name, id, at, cost)
    if m then
      wait_at(m, ends, saved, lane.name, lane.name, id, cost)
      return LEFT
    end
  end
  if aside then
    local m, ends, saved = blocker_of(on_lane + 1, job_meter_count, lane.name, id, at, cost)
    if m then
      if not marker then
        call('RPUSH', ASIDE .. aside, ticket)
      end
      wait_at(m, ends, saved, lane.name, aside, id, cost, marker == RETURNED)
      return nil, 'aside'
    end
  end
  if at > horizon then
    blocked_until, blocked_by = at, queue_blocker
    return STOPPED
  elseif deadline then
    call('ZREM', DEADLINES, ticket)
  end
  return start(id, sequence, at, cost), 'used'
end

-- A marker stands for its side lane until that is empty or parked again.
local function try_side_lane(lane, marker)
  local list = ASIDE .. lane.name .. ' ' .. sub(marker, 2)
  local ticket, result, fate = call('LINDEX', list, '0'), nil, 'used'
  if not ticket then
    return nil, 'used'
  end
  local id, sequence = read_ticket(ticket), sub(ticket, 1, 16)
  if is_good(sequence, call('ZSCORE', WAITING, id)) then
    result, fate = try_job(lane, ticket, id, sequence, sub(marker, 1, 1))
  end
  if fate ~= 'used' then
    return result, fate
  end
  call('LPOP', list)
  entries[lane.next] = SERVED .. sub(marker, 2)
  return result
end

local function take_turn(lane)
  local read_ahead, stale = 1, 0
  while budget > 0 and bytes > 0 do
    if lane.next > lane.last and not lane.drained then
      read_ahead = min(read_ahead * 4, 64)
      pop_entries(lane, read_ahead)
      score_entries()
    end
    budget = budget - 1
    if lane.next > lane.last then
      return LEFT
    end
    local entry, id, result, fate = entries[lane.next], entry_ids[lane.next], nil, 'used'
    local sequence = sub(entry, 1, 16)
    if id == '' then
      result, fate = try_side_lane(lane, entry)
    elseif is_good(sequence, entry_scores[lane.next]) then
      result, fate = try_job(lane, entry, id, sequence)
    else
      stale = stale + 1
      result = stale == 20 and STARTED or nil -- so does a long run of cancelled jobs
    end
    if fate then
      lane.next = lane.next + 1
    end
    if result then
      return result
    end
  end
  return STOPPED
end
