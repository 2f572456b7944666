-- Posts a job for the Redis monitor.
-- In:  job
--@include outbox

post(input.job)
return reply({})
