-- Returns a slice of a run's held requests to their queues, or drops them, as its flags allow.
-- In:  run, cursor
-- Out: cursor ('0' when done)
--@include waiting

local run, held = get_run(input.run), key('held', input.run)
if fate(run, {fresh = false}) == 'hold' then return reply({cursor = '0'}) end

local cursor, entries = '0', nil
if fate(run, {fresh = true}) == 'hold' then
  -- Requests that may have a ticket go on, since the others wait for them to spend it.
  cursor, entries = unpack(call('ZSCAN', held, input.cursor, 'COUNT', 500))
else
  -- Best first, because crawlers start on the first slice while the rest is moved.
  entries = call('ZRANGE', held, 0, 499, 'WITHSCORES')
  if #entries == 1000 then cursor = '1' end
end
for i = 1, #entries, 2 do
  local domain, member = string.match(entries[i], '^(%S+) (.*)$')
  if fate(run, read_member(member)) ~= 'hold' and call('ZREM', held, entries[i]) == 1 then
    restore(domain, tonumber(entries[i + 1]), member)
  end
end
return reply({cursor = cursor})
