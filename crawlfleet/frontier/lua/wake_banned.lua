-- Makes due again a slice of the domains that were found banned before a ban was lifted.
-- In:  before
-- Out: more
--@include due

local room = 500
for _, spider in ipairs(call('SMEMBERS', key('spiders'))) do
  for _, due in ipairs(due_keys(spider)) do
    local domains = call('ZRANGEBYSCORE', due, NEVER, NEVER + input.before, 'LIMIT', 0, room)
    for _, domain in ipairs(domains) do make_due(spider, domain, now) end
    room = room - #domains
  end
end
return reply({more = room == 0})
