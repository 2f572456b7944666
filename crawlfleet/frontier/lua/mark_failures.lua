-- Fixes which of a run's listed failures a retry takes: those that the list has when it first
-- asks. So a request that fails again waits for the next retry.
-- In:  run, retry (its record's id)
-- Out: first, stop: the entries' numbers are from `first` to before `stop`

local run_key = key('run', input.run)
local retry, first, stop, removed, added = unpack(call(
  'HMGET', run_key, 'retry', 'retry_first', 'retry_stop', 'failures_removed', 'failures_added'))
if added and retry ~= input.retry then
  first, stop = removed or 0, added
  call('HSET', run_key, 'retry', input.retry, 'retry_at', now,
       'retry_first', first, 'retry_stop', stop)
end
return reply({first = tonumber(first) or 0, stop = tonumber(stop) or 0})
