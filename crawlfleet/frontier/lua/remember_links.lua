-- Keeps the links that were found from one seed, for later passes to revisit.
-- In:  name, keep_ms, and one of: add [URL] with depth; cursor, to read a slice
-- Out: links {URL: depth}, cursor

local lineage, cursor, entries = key('lineage', input.name), '0', {}
for _, url in ipairs(input.add or {}) do
  local known = tonumber(call('HGET', lineage, url))
  if not known or input.depth < known then call('HSET', lineage, url, input.depth) end
end
if input.cursor then
  cursor, entries = unpack(call('HSCAN', lineage, input.cursor, 'COUNT', 400))
end
call('PEXPIRE', lineage, input.keep_ms)
return reply({links = as_table(entries), cursor = cursor})
