-- Stops, pauses or resumes a crawl, and posts the job that answers the request.
-- In:  crawl, record, action, job
-- Out: run
--@include crawls outbox order

local id = current_run(input.crawl)
if not was_applied(input.crawl, input.record) then
  mark_applied(input.crawl, input.record)
  local ended, marks, pause = false, key('crawl', input.crawl.key), input.action == 'pause'
  if input.action == 'stop' then
    -- A stop always stops. Its mark is for older requests that have yet to be applied.
    wins(marks, 'stop', input.record, true, true)
    ended = end_run(id, 'stopped')
  elseif not is_older(marks, 'stop', input.record)
      and wins(marks, 'paused', input.record, call('HEXISTS', key('run', id), 'paused') == 1, pause) then
    set_flag(id, 'paused', pause and 1 or nil)
  end
  ask_review(id)
  post(input.job, ended and id)
end
return reply({run = id})
