-- Adds a crawler's latest pages and failures to the short lists that operators see.
-- In:  id, serial (of this note), pages (how many since the last), step_ms, steps,
--      latest {list name: [JSON]}, keep, keep_ms

if call('SET', key('noted', input.id), input.serial, 'PX', 60000, 'GET') == tostring(input.serial)
then
  return reply({})
end
for name, entries in pairs(input.latest) do
  local list = key('latest', name)
  for _, entry in ipairs(entries) do call('LPUSH', list, string.format('%d %s', now, entry)) end
  call('LTRIM', list, 0, input.keep - 1)
  call('PEXPIRE', list, input.keep_ms)
end

local pace, step = key('pace'), math.floor(now / input.step_ms)
if call('HINCRBY', pace, step, input.pages) == input.pages then
  for _, old in ipairs(call('HKEYS', pace)) do
    if tonumber(old) < step - input.steps then call('HDEL', pace, old) end
  end
end
call('PEXPIRE', pace, (input.steps + 1) * input.step_ms)
return reply({})
