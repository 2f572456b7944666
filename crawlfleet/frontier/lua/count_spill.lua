-- Counts a batch as waiting in the overflow (size > 0) or as drained (size 0), in either order.
-- In:  run, batch, size
--@include runs

local run_key, spills = key('run', input.run), key('spills', input.run)
if call('EXISTS', run_key) == 0 then return reply({}) end
local before = tonumber(call('HGET', spills, input.batch))
if input.size == 0 or not before then
  call('HSET', spills, input.batch, input.size)
  call('HINCRBY', run_key, 'opens', 1)
  local spilled = call('HINCRBY', run_key, 'spilled', input.size - (before or 0))
  call(spilled > 0 and 'SADD' or 'SREM', key('spilling'), input.run)
  if spilled == 0 then ask_review(input.run) end
end
return reply({})
