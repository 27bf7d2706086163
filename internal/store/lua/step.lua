-- The worker's one call: settles the runs that ended, then claims the next jobs.
--
-- Replies with a status, the time, when the grants were made, how long until there
-- may be more to claim and more to admit, and how many outcomes came too late. Lists
-- of the claims' ids, owners ('' if a claim has since been lost), messages ('' if left for
-- the worker to read) and times follow.
--
-- A session's steps are numbered. The last one's claims are kept, so a step that is
-- sent again changes nothing and gets the same jobs.
--#include limits.lua
--#include due.lua

local session, serial, version = OWN .. 'session:' .. arg(), number_arg(), arg()
local plan, day, lease = cjson.decode(arg()), arg(), number_arg()
local pause, if_lost = number_arg(), {pause = number_arg(), session = arg(), serial = number_arg()}
local ask = {want = number_arg(), ahead = number_arg(), early = number_arg(), lead = number_arg(), horizon = number_arg()}
local ran = {starts = number_arg(), cost = number_arg(), ended = number_arg(), time = number_arg()}
local signals, bad_news, refused_for = arg(), arg() == '1', number_arg()
early, lease_ends = ask.early, now + lease

local result = {status = 'ok', granted = now, wake = now, refused = 0, ids = {}, owners = {}, msgs = {}, times = {}}

local function reply()
  return {result.status, now, result.granted, ceil(min(result.wake - now, 1e12)), ceil(min(next_due() - now, 1e12)),
    result.refused, result.ids, result.owners, result.msgs, result.times, result.outage and 1 or 0, state.held_by or '',
    result.cautious and 1 or 0}
end

local last = call('HMGET', session, 'serial', 'granted', 'token', 'claims')
local last_serial = tonumber(last[1]) or 0
if last_serial >= serial then
  result.granted, result.ids, result.times = tonumber(last[2]), unpack(cjson.decode(last[4]))
  for i, run in ipairs(batch('HMGET', RUNS, result.ids) or {}) do
    result.owners[i], result.msgs[i] = run and sub(run, 1, 16) == last[3] and sub(run, 1, 32) or '', ''
  end
  return reply()
elseif version ~= state.version then
  result.status = 'stale'
  return reply()
end
ignore_memory_cap()

for _, limit in ipairs(plan.limits) do
  open_limit(limit)
end

-- If Redis has forgotten the worker's last step, it has forgotten permits too.
if if_lost.pause > 0 and (tonumber(call('HGET', OWN .. 'session:' .. if_lost.session, 'serial')) or 0) < if_lost.serial then
  result.status, pause = 'lost', max(pause, if_lost.pause)
end
if pause > 0 then
  hold(plan.limits[1], '', now + pause)
end

-- Each half is a function of its own: see the end of base.lua. It also keeps the
-- script within Lua's 200 locals.
local function settle_runs()
--#include settle.lua
--#include give_back.lua
--#include tally.lua
  settle_plain()
  settle_others()
  count_runs(day)
  give_back()
  result.refused = refused
end

local function claim_jobs()
--#include claim.lua
  want, ahead, cursor, horizon = ask.want, ask.ahead, now + ask.lead, now + ask.horizon
  use_limits(plan)
  result.wake = claim()
  result.cautious = cautious
  result.token, result.ids, result.owners, result.msgs, result.times = token, claim_ids, claim_owners, claim_msgs, claim_times
end

settle_runs()
if bad_news or state.troubled > now then
--#include breaker.lua
end

result.wake = NEVER
if call('EXISTS', ASYNQ .. 'paused') == 1 then
  result.status = result.status == 'ok' and 'paused' or result.status
-- In strict order, an abandoned job must be back in its place before its key goes on.
elseif not (plan.ordered and first_time(LEASES) <= now + 1000) then
  claim_jobs()
end
save_limits()

-- A worker with room left will come back by itself. One without hands the work on.
local full = #result.ids == ask.want or result.cautious
if not full and not state.idle then
  call('HSET', KEYS[1], 'idle', '1')
elseif full and state.idle and result.wake < NEVER then
  call('HDEL', KEYS[1], 'idle')
  wake_workers()
end
save_state()

call('HSET', session, 'serial', int(serial), 'granted', int(now), 'token', result.token or '',
  'claims', cjson.encode({result.ids, result.times}))
call('PEXPIRE', session, ttl(now + 3 * lease + 60e6))
return reply()
