-- Counts towards max_pages what a run had fetched without tickets, before it had that cap.
-- In:  run, pages (all that it has fetched)
--@include crawls

local run_key = key('run', input.run)
if call('HDEL', run_key, 'uncounted') == 1 then
  local unticketed = math.max(0, input.pages - (call('HGET', run_key, 'spent') or 0))
  call('HINCRBY', run_key, 'claimed', unticketed)
  call('HINCRBY', run_key, 'spent', unticketed)
  update_quota(input.run)
end
return reply({})
