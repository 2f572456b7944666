-- Drops a slice of what a run's end, or its spent max_pages, has left in queues that it shares.
-- In:  run, domains, cursor (within the first of them)
-- Out: done (how many of the domains), cursor (within the next)
--@include waiting

local run, cursor, steps, done = get_run(input.run), input.cursor, 500, 0
while done < #input.domains and steps > 0 and not run.gone do
  local domain = input.domains[done + 1]
  local queue = queue_key(run.spider, domain)
  local entries
  cursor, entries = unpack(call('ZSCAN', queue, cursor, 'COUNT', 250))
  local dropped = {}
  for i = 1, #entries, 2 do
    local member = entries[i]
    if is_of_run(member, run.id)
        and (run.ended or action_for(run, read_member(member)) == 'drop') then
      dropped[#dropped + 1] = member
      if not run.ended then drop(run, domain, tonumber(entries[i + 1]), read_member(member)) end
    end
  end
  if #dropped > 0 then
    local removed = call('ZREM', queue, unpack(dropped))
    if run.ended then count_queued(run, domain, 0, -removed) end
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
