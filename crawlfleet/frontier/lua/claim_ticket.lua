-- Claims a ticket for a request: the right to be one of its run's max_pages.
-- In:  run, request
-- Out: answer: 'granted', 'later' (a ticket may yet be given back) or 'never'
--@include crawls

local run, tickets = get_run(input.run), key('tickets', input.run)
if run.gone or not run.max_pages or call('HEXISTS', tickets, input.request) == 1 then
  return reply({answer = 'granted'})
end
if run.quota then return reply({answer = run.quota == 'spent' and 'never' or 'later'}) end
call('HSET', tickets, input.request, 0)
call('HINCRBY', key('run', run.id), 'claimed', 1)
update_quota(run.id)
return reply({answer = 'granted'})
