-- Drops a slice of what a run's end, or its spent max_pages, has left in the parked set.
-- In:  run, cursor
-- Out: cursor ('0' when done)
--@include waiting

local run = get_run(input.run)
local cursor, entries = unpack(call('ZSCAN', key('parked'), input.cursor, 'COUNT', 500))
for i = 1, #entries, 2 do
  local domain, score, member = string.match(entries[i], '^(%S+) (%S+) (.*)$')
  local request = read_member(member)
  if request.run == run.id and action_for(run, request) == 'drop'
      and call('ZREM', key('parked'), entries[i]) == 1 then
    drop(run, domain, tonumber(score), request)
  end
end
return reply({cursor = cursor})
