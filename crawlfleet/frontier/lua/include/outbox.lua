-- Hands a job to the Redis monitor. `run` is the run that the job's request ended, if any.

local function post(job, run)
  call('XADD', key('outbox'), '*', 'job', job, 'run', run or '')
  notify('monitor')
end
