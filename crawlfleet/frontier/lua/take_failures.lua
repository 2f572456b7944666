-- Gives the oldest slice of a run's listed failures, and lets their origins be tried at once. It
-- gives the same slice until remove_failures.lua has removed that.
-- In:  run, stop (the number of the first entry not to give)
-- Out: first (the number of the slice's first entry), failures [{member, priority}]
--@include failures limits origins

local MOST, MOST_BYTES = 500, 1024 * 1024
local run, run_key, list = get_run(input.run), key('run', input.run), key('failures', input.run)
local f = call('HMGET', run_key, 'failures_removed', 'failures_taken', 'retry_at')
local first, taken = tonumber(f[1]) or 0, tonumber(f[2])
if run.ended or run.finished or first >= input.stop then
  return reply({first = first, failures = {}})
end

-- The back-off from before the retry ends. Limits, a Retry-After and adaptive tuning still hold.
local function end_back_off(failure)
  local limit = get_limit(failure.limit)
  if limit.slow and not limit.tuning and limit.cut < tonumber(f[3]) then
    limit.slow, limit.changed = nil, true
    make_due_for_all(failure.domain)
  end
end

local failures, bytes, forgotten = {}, 0, {}
while #failures < (taken or math.min(MOST, input.stop - first)) and bytes < MOST_BYTES do
  local failure = read_failure(call('LINDEX', list, #failures))
  failures[#failures + 1] = {member = failure.member, priority = failure.priority}
  bytes = bytes + #failure.member
  local origin = read_member(failure.member).origin
  if not forgotten[origin] then forget_failures(origin) end
  forgotten[origin] = true
  end_back_off(failure)
end
call('HSET', run_key, 'failures_taken', #failures)
return reply({first = first, failures = failures})
