-- Reads a run's waiting requests by domain, from its counters.
-- In:  run, and one of: cursor (to walk them all); domains (to look up)
-- Out: backlog {domain: count}, cursor ('0' when there is no more to walk)

local backlog, cursor, entries = key('backlog', input.run), '0', {}
if input.cursor then
  cursor, entries = unpack(call('ZSCAN', backlog, input.cursor, 'COUNT', 1000))
end
local counts = {}
for i = 1, #entries, 2 do counts[entries[i]] = tonumber(entries[i + 1]) end
for _, domain in ipairs(input.domains or {}) do
  counts[domain] = tonumber(call('ZSCORE', backlog, domain))
end
return reply({backlog = counts, cursor = cursor})
