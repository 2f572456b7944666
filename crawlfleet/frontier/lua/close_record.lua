-- Ends the hold of open_record.lua. If the record is one of a batch, such as a file of seeds, the
-- batch keeps a hold until its last record comes or lapse_ms passes.
-- In:  crawl, record, run; batch {id, last}, lapse_ms
--@include crawls

if call('EXISTS', key('run', input.run)) == 0 then return reply({}) end
local holds = key('holds', input.run)
call('ZREM', holds, hold_name(input.record))
if not was_applied(input.crawl, input.record) then
  mark_applied(input.crawl, input.record)
  if input.batch and input.batch.last then
    call('ZREM', holds, 'batch/' .. input.batch.id)
  elseif input.batch then
    call('ZADD', holds, now + input.lapse_ms, 'batch/' .. input.batch.id)
  end
end
ask_review(input.run)
return reply({})
