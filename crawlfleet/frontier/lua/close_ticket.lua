-- Spends a request's ticket, or gives it back if the request came to nothing.
-- In:  run, request, spent
--@include crawls

local tickets = key('tickets', input.run)
if call('HGET', tickets, input.request) == '0' then
  if input.spent then
    call('HSET', tickets, input.request, 1)
    call('HINCRBY', key('run', input.run), 'spent', 1)
  else
    call('HDEL', tickets, input.request)
    call('HINCRBY', key('run', input.run), 'claimed', -1)
  end
  update_quota(input.run)
end
return reply({})
