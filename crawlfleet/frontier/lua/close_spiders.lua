-- One of a run's spiders is closing of its own accord, so all the others must too.
-- In:  run, reason; job (ends the run, and is posted once all have closed)
--@include open_spiders

local id, run_key = input.run, key('run', input.run)
if not get_run(id).ended and call('HSETNX', run_key, 'close_reason', input.reason) == 1 then
  if input.job and end_run(id, 'stopped') then call('HSET', run_key, 'stop_job', input.job) end
  wake_spiders(id)
end
return reply({})
