-- Sets or removes an operator's limit or ban in this partition, unless a later request has.
-- In:  domain, record; rule (fields to change, or false to remove it) or ban (true or false)
-- Out: now, superseded (a later request had already set all or part of it)
--@include limits order

-- How far one Kafka partition may be read behind another.
local ORDER_MEMORY = 86400000
local marks, superseded = key('order', input.domain), false

if input.ban ~= nil then
  local banned = call('HEXISTS', key('bans'), input.domain) == 1
  if not wins(marks, 'ban', input.record, banned, input.ban) then
    superseded = true
  elseif input.ban then
    call('HSET', key('bans'), input.domain, now)
  else
    call('HDEL', key('bans'), input.domain)
  end
else
  local stored = call('HGET', key('rules'), input.domain)
  local rule, given = stored and cjson.decode(stored) or {}, input.rule or {}
  for _, field in ipairs({'windows', 'concurrency', 'adaptive'}) do
    if given[field] ~= nil or not input.rule then
      local old, new = cjson.encode(rule[field]), cjson.encode(given[field])
      if wins(marks, field, input.record, old, new) then
        rule[field] = given[field]
      else
        superseded = true
      end
    end
  end
  if next(rule) then
    call('HSET', key('rules'), input.domain, cjson.encode(rule))
  else
    call('HDEL', key('rules'), input.domain)
  end
  make_due_for_all(input.domain)
end
call('PEXPIRE', marks, ORDER_MEMORY)
return reply({now = now, superseded = superseded})
