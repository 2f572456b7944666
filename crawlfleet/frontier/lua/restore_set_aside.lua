-- Returns a slice of the requests that a run has set aside to their queues, or drops them, as its
-- flags allow.
-- In:  run, cursor
-- Out: cursor ('0' when done)
--@include waiting

local run, aside = get_run(input.run), key(SET_ASIDE, input.run)
if action_for(run, {fresh = false}) == 'set_aside' then return reply({cursor = '0'}) end

local cursor, entries
if action_for(run, {fresh = true}) == 'set_aside' then
  -- All tickets are claimed. Requests that may have one must return, so that it gets spent.
  cursor, entries = unpack(call('ZSCAN', aside, input.cursor, 'COUNT', 500))
else
  -- Highest priority first, because crawlers start on the first slice while the rest is moved.
  entries = call('ZRANGE', aside, 0, 499, 'WITHSCORES')
  cursor = #entries == 1000 and '1' or '0'
end
for i = 1, #entries, 2 do
  local domain, member = string.match(entries[i], '^(%S+) (.*)$')
  if action_for(run, read_member(member)) ~= 'set_aside'
      and call('ZREM', aside, entries[i]) == 1 then
    restore(domain, tonumber(entries[i + 1]), member)
  end
end
return reply({cursor = cursor})
