-- Reads the largest domains of each of some runs, with their waiting requests.
-- In:  runs {run: how many domains at most}
-- Out: backlogs {run: {domain: count}}

local backlogs = {}
for id, most in pairs(input.runs) do
  local entries = call('ZRANGE', key('backlog', id), 0, most - 1, 'REV', 'WITHSCORES')
  backlogs[id] = {}
  for i = 1, #entries, 2 do backlogs[id][entries[i]] = tonumber(entries[i + 1]) end
end
return reply({backlogs = backlogs})
