-- Decides when one job may start, and takes all of its permits and slots, or none.
-- A limit's scope is the whole queue, the lane's key, or a column of a ticket's values.
--#include gates.lua
--#include finish.lua

local QUEUE, KEY = 0, -1
local NOT_COUNTED = '!' -- in place of a value: the limit is for other job types

local queue_meters, lane_limits, side_limits = {}, {}, {}

-- Grants are made in order of time: from `cursor`, which moves, up to `horizon`.
local cursor, horizon = now, now
local timed = false -- whether any limit cares when a job starts

local strict = false -- whether each key's jobs run in order

local function use_limits(plan)
  strict = plan.ordered
  for _, wire in ipairs(plan.limits) do
    local limit = open_limit(wire)
    limit.orders = strict and sub(limit.name, -7) == '/.order'
    if limit.kind ~= 'switch' or limit.adjusted or limit.hours then
      timed = timed or limit.kind ~= 'slots' or limit.adjusted or limit.hours
      if limit.scope == QUEUE then
        queue_meters[#queue_meters + 1] = meter(limit, '')
      else
        -- In strict order no job may step aside, so every limit stops its lane.
        table.insert((limit.scope == KEY or plan.ordered) and lane_limits or side_limits, limit)
      end
    end
  end
end

-- A guess at how many grants the queue's limits have until the horizon, so that a
-- paced queue does not open many lanes to serve a few.
local function likely_grants()
  local most = NEVER
  for _, m in ipairs(queue_meters) do
    local limit = m.limit
    if limit.kind ~= 'switch' then
      most = min(most, limit.burst and limit.burst + (horizon - cursor) * limit.size / limit.span or limit.size - (m.used or 0))
    end
  end
  return max(ceil(most), 1) + 1
end

-- Reads the meters of the lanes' keys in one command per limit, where an algorithm can.
local function prefetch_keys(lanes)
  local keys = {}
  for i = 1, lane_limits[1] and #lanes or 0 do
    keys[i] = lanes[i].key
  end
  for _, limit in ipairs(lane_limits) do
    if limit.scope == KEY and limit.algorithm.fetch and keys[2] then
      prefetch(limit, keys)
    end
  end
end

local function weight(m, cost)
  return m.limit.weighed and cost or 1
end

-- The first time at which every queue-wide limit has room, and the last one that
-- had none. Past the horizon it is only a time to ask again.
local function queue_room(cost)
  local at, blocker, agreed, i = cursor, nil, 0, 0
  while agreed < #queue_meters and at <= horizon do
    i = i % #queue_meters + 1
    local m = queue_meters[i]
    local ready = earliest(m, at, weight(m, cost))
    if ready > at then
      at, blocker, agreed = ready, m, 0
    else
      agreed = agreed + 1
    end
  end
  return at, blocker
end

-- The meters of the job in hand, besides the queue's.
local job_meters, job_meter_count = {}, 0

local function find_meters(limits, key, columns)
  for i = 1, #limits do
    local limit = limits[i]
    local value = limit.scope == KEY and key or columns[limit.scope]
    if value ~= NOT_COUNTED then
      job_meter_count = job_meter_count + 1
      job_meters[job_meter_count] = meter(limit, value)
    end
  end
  return job_meter_count
end

-- Takes up a job. Returns how many of its meters would stop the whole lane.
local function consider(key, values)
  local columns = values and {}
  if values then
    for value in string.gmatch(values, '([^,]*),') do
      columns[#columns + 1] = value
    end
  end
  job_meter_count = 0
  local on_lane = lane_limits[1] and find_meters(lane_limits, key, columns) or 0
  if side_limits[1] then
    find_meters(side_limits, key, columns)
  end
  return on_lane
end

-- Why the job in hand can never start, if so.
local function objection(at, cost, deadline)
  if deadline and tonumber(deadline) <= (at <= horizon and at or now) then
    return EXPIRED
  end
  for i = 1, cost > 1 and #queue_meters + job_meter_count or 0 do
    local m = queue_meters[i] or job_meters[i - #queue_meters]
    if too_costly(m, weight(m, cost)) then
      return format('sluice: its cost of %d is more than limit %s allows', cost, m.limit.name)
    end
  end
end

-- Charges the job in hand, and returns the last moment at which it may start.
local function charge(at, cost, owner)
  local last = NEVER
  for i = 1, #queue_meters + job_meter_count do
    local m = queue_meters[i] or job_meters[i - #queue_meters]
    local ends = take(m, at, m.limit.weighed and cost or 1, owner)
    if ends < last then
      last = ends
    end
  end
  cursor = at
  return last
end
