-- Gives a Redis monitor jobs from the outbox and runs to review. Each is offered again after
-- claim_ms, unless finish_work.lua says that it is done.
-- In:  jobs, reviews (how many of each), claim_ms
-- Out: jobs [{id, job, run, state}], runs, claim (to pass back), wait (ms until the next review)

local outbox, jobs = key('outbox'), {}
local function add_jobs(entries)
  for _, entry in ipairs(entries) do
    jobs[#jobs + 1] = {id = entry[1], job = entry[2][2], run = entry[2][4], state = entry[2][6]}
  end
end

if input.jobs > 0 and call('XLEN', outbox) > 0 then
  redis.pcall('XGROUP', 'CREATE', outbox, 'monitors', 0)
  add_jobs(call('XAUTOCLAIM', outbox, 'monitors', 'any', input.claim_ms, 0, 'COUNT', input.jobs)[2])
  local unread = #jobs < input.jobs
    and call('XREADGROUP', 'GROUP', 'monitors', 'any', 'COUNT', input.jobs - #jobs,
             'STREAMS', outbox, '>')
  if unread then add_jobs(unread[1][2]) end
end

-- The fraction tells this claim from another that is made in the same millisecond.
local claim = string.format('%.0f.%03d', now + input.claim_ms, clock[2] % 1000)
local runs = call('ZRANGEBYSCORE', key('check'), '-inf', now, 'LIMIT', 0, input.reviews)
for _, run in ipairs(runs) do call('ZADD', key('check'), claim, run) end
local wait = (first_score(key('check')) or now + 60000) - now
return reply({jobs = jobs, runs = runs, claim = claim, wait = math.max(0, wait)})
