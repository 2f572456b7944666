-- The spiders that crawlers have open for one run. Each lapses unless it is renewed.
--
-- An open spider has:
--   lapses        when it counts as lost
--   idle, reason  the mark at which it was idle and let the run end, and its reason for that
--   close         the reason with which it is to close
--   counts        what it has added to the run's `spider/<name>` fields
-- The run's hash in its home partition has:
--   spider/<name>  counts over all the spiders, `opened` among them
--   idle           the mark at which the run was last seen to have no work left
--   idle_options   while a spider that handles `spider_idle` is owed that signal, its options
--   close_reason   why a spider has asked all of them to close
--   closed_as      the reason with which they closed once the run was idle
--   stop_job       the event to post once all have closed
--@include crawls

local SPIDER_COUNTS = {'opened', 'items', 'pages', 'errors'}

local function save_spider(id, name, spider)
  call('HSET', key('open_spiders', id), name, cmsgpack.pack(spider))
end

local function wake_spiders(id)
  notify('open_spiders/' .. call('HGET', key('run', id), 'spider'))
end

local function reset_spider_counts(id)
  for _, name in ipairs(SPIDER_COUNTS) do call('HDEL', key('run', id), 'spider/' .. name) end
end
