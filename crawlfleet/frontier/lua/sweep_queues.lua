-- Drops a slice of what a run's end, or its spent max_pages, has left in queues that it shares.
-- In:  run, domains, cursor (within the first of them)
-- Out: done (how many of the domains), cursor (within the next)
--@include waiting

local run, cursor, steps, done = get_run(input.run), input.cursor, 1000, 0
while done < #input.domains and steps > 0 and not run.gone do
  local domain = input.domains[done + 1]
  local queue, entries = queue_key(run.spider, domain), nil
  cursor, entries = unpack(call('ZSCAN', queue, cursor, 'COUNT', 250))
  for i = 1, #entries, 2 do
    local request = read_member(entries[i])
    if request and request.run == run.id and fate(run, request) == 'drop'
        and call('ZREM', queue, entries[i]) == 1 then
      drop(run, domain, tonumber(entries[i + 1]), request)
    end
  end
  steps = steps - 3 - #entries / 2
  if cursor == '0' then
    done = done + 1
    if call('EXISTS', queue) == 0 then unschedule(run.spider, domain) end
    if run.ended then
      call('ZREM', key('backlog', run.id), domain)
      call('HDEL', key('levels', run.id), domain)
    end
  end
end
return reply({done = run.gone and #input.domains or done, cursor = cursor})
