-- Records how runs ended. Only the owner of a run can settle it.
--#include finish.lua
--#include put_back.lua

local processed, failed, refused = 0, 0, 0

local function move_to(set, id, msg, time)
  call('HSET', TASK .. id, 'msg', msg, 'state', set, 'group', '')
  call('ZADD', ASYNQ .. set, seconds(time + 500), id)
end

-- Nobody asked for this job to be kept, so only the latest are, however fast the queue runs.
local function keep_briefly(id, time)
  local brief = OWN .. 'brief'
  call('HSET', TASK .. id, 'brief', '1')
  local oldest = call('LPUSH', brief, id) > 10000 and call('RPOP', brief)
  call('PEXPIRE', brief, ttl(time))
  if oldest and call('HEXISTS', TASK .. oldest, 'brief') == 1 and call('ZREM', ASYNQ .. 'completed', oldest) == 1 then
    call('DEL', TASK .. oldest)
  end
end

-- LREM takes one id, and searches the list for it. Runs mostly end in the order they began,
-- so if many go, it is faster to pop the oldest until few are left, and put back those that stay.
local function leave_active(ids)
  local leaving, left, popped = {}, #ids, {}
  for i = 1, #ids do
    leaving[ids[i]] = true
  end
  while #ids >= 8 and left > (#popped < 4 and 0 or 24) do
    local oldest, staying = call('RPOP', ACTIVE, int(#ids)), {}
    if not oldest then
      break
    end
    for i = #oldest, 1, -1 do
      if leaving[oldest[i]] then
        leaving[oldest[i]], left = nil, left - 1
      else
        staying[#staying + 1] = oldest[i]
      end
    end
    popped[#popped + 1] = staying
  end
  for id in pairs(leaving) do
    call('LREM', ACTIVE, '-1', id)
  end
  for i = #popped, 1, -1 do
    batch('RPUSH', ACTIVE, popped[i])
  end
end

local function end_runs(ids)
  leave_active(ids)
  batch('ZREM', LEASES, ids)
  batch('HDEL', RUNS, ids)
end

-- The common case: jobs that succeeded and leave nothing behind.
local function settle_plain()
  local ids, owners = list_arg(), list_arg()
  local runs, done, tasks, n = batch('HMGET', RUNS, ids), {}, {}, 0
  for i = 1, #ids do
    if runs[i] == owners[i] or runs[i] == owners[i] .. '!' then
      n = n + 1
      done[n], tasks[n] = ids[i], TASK .. ids[i]
    end
  end
  processed, refused = processed + #done, refused + #ids - #done
  if done[1] then
    end_runs(done)
    call('DEL', unpack(tasks))
  end
end

-- Every other outcome. `may_settle` is a further condition on the job's id.
local function settle_others(may_settle)
  local done = {}
  for _ = 1, number_arg() do
    local id, owner, verb, msg = arg(), arg(), arg(), arg()
    local time, lane, rest, result, is_failure = now + number_arg(), arg(), arg(), arg(), arg() == '1'
    local is_brief, run = arg() == '1', call('HGET', RUNS, id) or ''
    if sub(run, 1, 32) ~= owner or (may_settle and not may_settle(id)) then
      refused = refused + 1
    else
      done[#done + 1] = id
      if is_failure or verb == 'completed' then
        processed, failed = processed + 1, failed + (is_failure and 1 or 0)
      end
      if result ~= '' then
        call('HSET', TASK .. id, 'result', result)
      end
      if verb == 'completed' then
        let_go(id, verb)
        if time > now then move_to(verb, id, msg, time) else call('DEL', TASK .. id) end
        if is_brief then keep_briefly(id, time) end
      elseif sub(run, -1) == '!' then
        archive_because(id, CANCELLED)
      elseif verb == 'archived' then
        archive(id, msg)
      elseif verb == 'waiting' then
        put_back(id, msg, owner ~= '' and sub(owner, 17) or next_number(), lane, rest)
      else
        move_to(verb, id, msg, time)
      end
    end
  end
  end_runs(done)
end

-- asynq's statistics: a total, and a count per day that is kept for 90 days.
local function count_runs(day)
  for name, n in pairs({processed = processed, failed = failed}) do
    if n > 0 then
      call('INCRBY', ASYNQ .. name, int(n))
      if call('INCRBY', ASYNQ .. name .. ':' .. day, int(n)) == n then
        call('EXPIRE', ASYNQ .. name .. ':' .. day, '7776000')
      end
    end
  end
end
