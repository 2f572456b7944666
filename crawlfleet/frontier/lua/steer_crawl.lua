-- Stops, pauses or resumes a crawl, and posts the job that answers the request.
-- In:  crawl, record, action, job
-- Out: run
--@include crawls outbox

local id = current_run(input.crawl)
if not was_applied(input.crawl, input.record) then
  mark_applied(input.crawl, input.record)
  local ended = false
  if input.action == 'stop' then
    ended = end_run(id, 'stopped')
  else
    set_flag(id, 'paused', input.action == 'pause' and 1 or nil)
  end
  ask_review(id)
  post(input.job, ended and id)
end
return reply({run = id})
