-- How much a meter allows: its limit's size, unless a tier, an override or the hours say otherwise.
--#include base.lua

-- A value's own size comes from an override ("size until"), or else from a tier.
-- A limit that is a share of another takes its part of the other's sizes.
local function adjust(m, limit)
  if limit.tiers then
    m.size = tonumber(call('HGET', limit.tiers, m.value))
  end
  if limit.adjusted then
    m.held = tonumber(call('ZSCORE', limit.key .. ':holds', m.value))
    local override = call('HGET', (limit.whole or limit.key) .. ':sizes', m.value)
    local size, ends = string.match(override or '', '(%d+) (%d+)')
    if size and tonumber(ends) > now then
      m.tier, m.size, m.size_ends = m.size, tonumber(size), tonumber(ends)
    end
  end
  for _, size in ipairs(limit.share and {'size', 'tier'} or {}) do
    if m[size] and m[size] > 0 then
      m[size] = max(floor(m[size] * limit.share + 1e-9), 1)
    end
  end
end

-- The index of the span between two edges that holds `at`, or nil outside them.
local function span_of(edges, at)
  for i = 1, #edges - 1 do
    if at >= edges[i] and at < edges[i + 1] then
      return i
    end
  end
end

-- The meter's size at a time, and when that may next change.
local function size_at(m, at)
  local limit = m.limit
  local size, changes = m.size, m.size_ends or NEVER
  if at >= changes and m.size_ends then -- a start is granted ahead, past the override's end
    size, changes = m.tier, NEVER
  end
  if not limit.hours then
    return size or limit.size, changes
  end
  local i = span_of(limit.hours.edges, at)
  if not i then
    return 0, at + 60e6 -- the caller's timetable is out of date
  end
  local planned = limit.hours.sizes[i]
  return planned > 0 and size or planned, min(changes, limit.hours.edges[i + 1])
end

-- Whether no wait would ever make room for this cost. A closed value may reopen.
local function too_costly(m, cost)
  local limit = m.limit
  local most = m.size and m.size > 0 and m.size or limit.largest
  if m.size_ends and (m.size_ends < NEVER or m.size == 0) then
    most = max(m.size, m.tier and m.tier > 0 and m.tier or limit.largest)
  end
  return cost > max(most, limit.burst or 0) or cost > (limit.algorithm.max_cost or cost)
end
