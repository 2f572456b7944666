-- Reads the flags and counters that this partition has of each of some runs.
-- In:  runs
-- Out: runs {run: {fields, domains (how many have a backlog)}}, now

local found = {}
for _, id in ipairs(input.runs) do
  local fields = call('HGETALL', key('run', id))
  if #fields > 0 then
    found[id] = {fields = as_table(fields), domains = call('ZCARD', key('backlog', id))}
  end
end
return reply({runs = found, now = now})
