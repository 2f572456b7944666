-- Posts the job that answers a retry, once. It does not wait for the requests to be queued again,
-- which takes a while if they are many.
-- In:  run, retry (its record's id), job
--@include outbox

if call('EXISTS', key('run', input.run)) == 0
    or call('HSETNX', key('batches', input.run), 'answered/' .. input.retry, '') == 1 then
  post(input.job)
end
return reply({})
