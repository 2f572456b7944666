-- Hands a job to the Redis monitor. `run` is the run that the job's request ended, if any. `state`
-- is that of the request's crawl, if it was not under way.

local function post(job, run, state)
  call('XADD', key('outbox'), '*', 'job', job, 'run', run or '', 'state', state or '')
  notify('monitor')
end
