-- Reads the live services and, if asked, their counts.
-- In:  tallies
-- Out: nodes [JSON], tallies {name: {bucket: JSON}}, now
--@include tallies

local nodes, tallies = {}, {}
for _, stored in ipairs(call('HVALS', key('nodes'))) do
  local entry = cjson.decode(stored)
  if entry.lapses >= now then nodes[#nodes + 1] = entry.node end
end
for name in pairs(input.tallies and TALLIES or {}) do
  tallies[name] = as_table(call('HGETALL', key('tallies', name)))
end
return reply({nodes = nodes, tallies = tallies, now = now})
