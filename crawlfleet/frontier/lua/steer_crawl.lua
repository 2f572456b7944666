-- Stops, pauses or resumes a crawl, and posts the job that answers the request.
-- In:  crawl, record, action, job
--      must_exist  do not stop or pause a crawl that has had no seed. Without this the action is
--                  remembered, since it may have overtaken the seed.
-- Out: run ('' for none)
--@include crawls outbox order

local marks = key('crawl', input.crawl.key)
local id = call('HGET', marks, 'run')
if was_applied(input.crawl, input.record) then return reply({run = id or ''}) end

-- The reply names the crawl's state if the action has not met a crawl that is under way.
local state = not (id and was_fed(id)) and 'unknown'
if state and input.must_exist and not (id and input.action == 'resume') then
  post(input.job, nil, state)
  return reply({run = ''})
end

id = current_run(input.crawl)
mark_applied(input.crawl, input.record)
local run, ended, pause = get_run(id), false, input.action == 'pause'
if input.action == 'stop' then
  -- A stop always stops. Its mark is for older requests that have yet to be applied.
  wins(marks, 'stop', input.record, true, true)
  ended = end_run(id, 'stopped')
else
  local over = not state and (run.ended or (run.finished and (run.unfollowed or 'finished')))
  state = state or over
  if not (pause and over) and not is_older(marks, 'stop', input.record)
      and wins(marks, 'paused', input.record, run.paused ~= false, pause) then
    set_flag(id, 'paused', pause and 1 or nil)
  end
end
ask_review(id)
post(input.job, ended and id, state)
return reply({run = id})
