-- Ends a run whose time has come, and posts the job that says so.
-- In:  run, job
--@include crawls outbox

local expires = tonumber(call('HGET', key('run', input.run), 'expires'))
if expires and expires <= now and end_run(input.run, 'expired') then post(input.job, input.run) end
return reply({})
