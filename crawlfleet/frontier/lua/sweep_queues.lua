-- Drops a slice of what a run's end, or its spent max_pages, has left in queues that it shares.
-- In:  run, domains, cursor (within the first of them)
-- Out: done (how many of the domains), cursor (within the next)
--@include waiting

local run, cursor, steps, done = get_run(input.run), input.cursor, 500, 0
while done < #input.domains and steps > 0 and not run.gone do
  local domain = input.domains[done + 1]
  -- A cursor that starts with `+render` is in the domain's queue for browsers.
  local ending, position = string.match(cursor, '^(%D*)(.*)')
  local spider = run.spider .. ending
  local queue, index = queue_key(spider, domain), get_index(spider, domain)
  local next_position, entries = unpack(call('ZSCAN', queue, position, 'COUNT', 250))
  for i = 1, #entries, 2 do
    local member, score = entries[i], tonumber(entries[i + 1])
    local request = is_of_run(member, run.id) and read_member(member)
    if request and action_for(run, request) == 'drop' and call('ZREM', queue, member) == 1 then
      drop(run, domain, score, request)
      if index then remove_from_index(index, score, member) end
    end
  end
  steps = steps - 3 - #entries / 2
  if next_position == '0' and call('EXISTS', queue) == 0 then close_queue(spider, domain) end
  if next_position ~= '0' then
    cursor = ending .. next_position
  elseif ending == '' and call('HEXISTS', key('run', run.id), 'renders') == 1 then
    cursor = '+render0'
  else
    cursor, done = '0', done + 1
    if run.ended then
      call('ZREM', key('backlog', run.id), domain)
      call('HDEL', key('levels', run.id), domain)
    end
  end
end
return reply({done = run.gone and #input.domains or done, cursor = cursor})
