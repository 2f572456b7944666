-- Says that a service is alive, or has left, and adds what it has counted since it last did.
-- In:  id, node (JSON; absent when leaving), lapse_ms, serial (of these counts), counts {name: n}
--@include tallies

local nodes = key('nodes')
local stored = call('HGET', nodes, input.id)
local repeated = stored and cjson.decode(stored).serial == input.serial
if input.node then
  local entry = {node = input.node, serial = input.serial, lapses = now + input.lapse_ms}
  call('HSET', nodes, input.id, cjson.encode(entry))
else
  call('HDEL', nodes, input.id)
end
if not stored then
  for id, entry in pairs(as_table(call('HGETALL', nodes))) do
    if cjson.decode(entry).lapses < now then call('HDEL', nodes, id) end
  end
end

if repeated or not next(input.counts) then return reply({}) end
for name, tally in pairs(TALLIES) do
  local tally_key, bucket = key('tallies', name), math.floor(now / tally.ms)
  local packed = call('HGET', tally_key, bucket)
  local counts = packed and cjson.decode(packed) or {}
  for counter, n in pairs(input.counts) do counts[counter] = (counts[counter] or 0) + n end
  if call('HSET', tally_key, bucket, cjson.encode(counts)) == 1 then
    for _, old in ipairs(call('HKEYS', tally_key)) do
      if tonumber(old) <= bucket - tally.keep then call('HDEL', tally_key, old) end
    end
  end
end
return reply({})
