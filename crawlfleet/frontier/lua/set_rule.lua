-- Sets or removes an operator's limit or ban in this partition.
-- In:  domain; rule (fields to change, or false to remove it) or ban (true or false)
-- Out: now
--@include limits

if input.ban then
  call('HSET', key('bans'), input.domain, now)
elseif input.ban == false then
  call('HDEL', key('bans'), input.domain)
else
  local stored = call('HGET', key('rules'), input.domain)
  local rule = stored and cjson.decode(stored) or {}
  for field, value in pairs(input.rule or {}) do rule[field] = value end
  if input.rule then
    call('HSET', key('rules'), input.domain, cjson.encode(rule))
  else
    call('HDEL', key('rules'), input.domain)
  end
  make_due_for_all(input.domain)
end
return reply({now = now})
