-- Ends a claim of take_work.lua. A review that was asked for again meanwhile stays due.
-- In:  job; or run, claim and again (the time of its next review, if any)

if input.job then
  redis.pcall('XACK', key('outbox'), 'monitors', input.job)
  call('XDEL', key('outbox'), input.job)
else
  if tonumber(call('ZSCORE', key('check'), input.run)) == tonumber(input.claim) then
    call('ZREM', key('check'), input.run)
  end
  if input.again then call('ZADD', key('check'), 'LT', input.again, input.run) end
end
return reply({})
