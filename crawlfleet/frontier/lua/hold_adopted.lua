-- Renews the holds of adopt_crawl.lua, or ends them.
-- In:  runs; lapse_ms, to renew
--@include runs

for _, id in ipairs(input.runs) do
  if input.lapse_ms then
    call('ZADD', key('holds', id), 'XX', now + input.lapse_ms, 'import')
  elseif call('ZREM', key('holds', id), 'import') == 1 then
    ask_review(id)
  end
end
return reply({})
