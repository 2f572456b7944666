-- Forgets a run's lost spiders. If the run has no work left, tells the others so, and once all of
-- them let it end, tells them to close.
-- In:  run; idle (a mark, if the run has no work left), reason (to close them without asking)
--      restart  no crawler is alive, and the run goes on with new spiders
-- Out: open_until (when the first open spider lapses; absent if there is none)
--      close_reason (why a spider asked all to close), closed_as (their reason when idle)
--      idle_options (no spider is open, and one with these options is owed `spider_idle`)
--@include open_spiders outbox

local id, run_key, stored = input.run, key('run', input.run), key('open_spiders', input.run)
local run = get_run(id)
if run.gone then return reply({}) end

-- As in tick.lua, crawlers get time to renew after Redis may have been away.
local ticks = call('HMGET', key('counters'), 'ticked', 'grace')
local patient = now - (tonumber(ticks[1]) or now) > 4000 or now < (tonumber(ticks[2]) or 0)
local spiders, open_until, all_idle, reason = {}, nil, true, input.reason
for name, packed in pairs(as_table(call('HGETALL', stored))) do
  local spider = cmsgpack.unpack(packed)
  if input.restart or (spider.lapses <= now and not patient) then
    call('HDEL', stored, name)
    count_note(run, 'spider_lost', name)
  else
    open_until = math.min(open_until or spider.lapses, spider.lapses)
    if not spider.close then
      spiders[name] = spider
      all_idle = all_idle and spider.idle == input.idle
      if spider.reason ~= 'finished' then reason = reason or spider.reason end
    end
  end
end

if input.idle and next(spiders) then
  if all_idle or input.reason then
    reason = reason or 'finished'
    for name, spider in pairs(spiders) do
      spider.close = reason
      save_spider(id, name, spider)
    end
    call('HSET', run_key, 'closed_as', reason)
    call('HDEL', run_key, 'idle_options')
    wake_spiders(id)
  elseif call('HGET', run_key, 'idle') ~= input.idle then
    call('HSET', run_key, 'idle', input.idle)
    wake_spiders(id)
  end
end

if input.restart and not run.ended then
  -- As in Scrapy, CLOSESPIDER_* settings count from nothing after a resume.
  call('HDEL', run_key, 'close_reason', 'spider/items', 'spider/pages', 'spider/errors')
end
local f = call('HMGET', run_key, 'close_reason', 'closed_as', 'idle_options', 'stop_job')
local owed = not (open_until or f[1] or input.reason) and f[3]
if not open_until then
  if f[4] then
    post(f[4], id)
    call('HDEL', run_key, 'stop_job')
  end
  if input.idle and not owed then reset_spider_counts(id) end
end
return reply({
  open_until = open_until and math.max(open_until, now + 1000), close_reason = f[1] or nil,
  closed_as = f[2] or nil, idle_options = owed and tonumber(owed) or nil,
})
