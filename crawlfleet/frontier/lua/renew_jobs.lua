-- Renews a Redis monitor's claim of take_work.lua on jobs that it has not answered yet.
-- In:  jobs (their ids)

local words = {unpack(input.jobs)}
words[#words + 1] = 'JUSTID'
-- The stream is gone if Redis has restarted empty.
redis.pcall('XCLAIM', key('outbox'), 'monitors', 'any', 0, unpack(words))
return reply({})
