-- Registers or renews a spider that a crawler has open for a run, and tells it what to do.
-- In:  run, name, lapse_ms, counts {items, pages, errors} (its own, so far)
--      idle_options  given if it handles `spider_idle`
--      idle, reason  the mark at which it was idle and lets the run end, and its reason for that
--      notes         name -> example, for the run's summary
--      leaving       it has closed; `failed` says that it could not even open
-- Out: close (a reason), idle (a mark), paused, counts (of all the run's spiders)
--@include open_spiders

local id, run_key, spiders = input.run, key('run', input.run), key('open_spiders', input.run)
local run = get_run(id)
if run.gone then return reply({close = 'stopped', counts = {}}) end

local packed = call('HGET', spiders, input.name)
local spider = packed and cmsgpack.unpack(packed) or {counts = {}}
if packed or not input.leaving then
  local counts = input.counts
  counts.opened = input.failed and 0 or 1
  for name, n in pairs(counts) do
    call('HINCRBY', run_key, 'spider/' .. name, n - (spider.counts[name] or 0))
  end
  spider.counts = counts
  for name, example in pairs(input.notes) do count_note(run, name, example) end
end

local f = call('HMGET', run_key, 'close_reason', 'idle', 'closed_as')
local close = f[1] or spider.close or run.ended or (run.finished and (f[3] or 'finished'))
if input.failed then
  call('HDEL', run_key, 'idle_options')
elseif input.idle_options and not close then
  call('HSET', run_key, 'idle_options', input.idle_options)
end
if input.leaving or input.idle ~= spider.idle then ask_review(id) end
if input.leaving then
  call('HDEL', spiders, input.name)
else
  spider.lapses, spider.idle, spider.reason = now + input.lapse_ms, input.idle, input.reason
  save_spider(id, input.name, spider)
end

local totals = {}
for _, name in ipairs(SPIDER_COUNTS) do
  totals[name] = tonumber(call('HGET', run_key, 'spider/' .. name)) or 0
end
return reply({
  close = close or nil, idle = f[2] or nil, paused = run.paused and true or nil, counts = totals,
})
