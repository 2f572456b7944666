-- Keeps the links that were found from one seed, for later passes to revisit.
-- In:  name, keep_ms, and one of: add [URL] with depth and source (the page that has them);
--      cursor, to read a slice
-- Out: links {URL: "<depth> <source>"}, cursor; the first release stored only the depth

local lineage, cursor, entries = key('lineage', input.name), '0', {}
for _, url in ipairs(input.add or {}) do
  local depth, source = string.match(call('HGET', lineage, url) or '', '^(%d+) ?(.*)')
  depth = tonumber(depth) or math.huge
  if input.depth < depth or (input.depth == depth and source == '') then
    call('HSET', lineage, url, input.depth .. ' ' .. input.source)
  end
end
if input.cursor then
  cursor, entries = unpack(call('HSCAN', lineage, input.cursor, 'COUNT', 400))
end
call('PEXPIRE', lineage, input.keep_ms)
return reply({links = as_table(entries), cursor = cursor})
