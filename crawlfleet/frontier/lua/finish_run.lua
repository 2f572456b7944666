-- Marks a run finished and posts the event, unless work was added since its counters were read.
-- In:  run, opens (as read before the counters), job
--@include crawls outbox

local f = call('HMGET', key('run', input.run), 'opens', 'finished', 'ended')
if tonumber(f[1]) == input.opens and not f[2] and not f[3] then
  set_flag(input.run, 'finished', 1)
  set_open(input.run, false)
  post(input.job)
end
return reply({})
