-- Reads what this partition has of a run.
-- In:  run, or crawl (a key) for its current run
-- Out: run ('' for none), fields, skips, samples, notes, examples, now,
--      too_deep (how many links were left at maxdepth) and too_deep_example (one of them, or ''),
--      domains (how many have a backlog), and
--      held_until (when its last hold lapses; -1 for never) if it is held open

local id = input.run or call('HGET', key('crawl', input.crawl), 'run')
if not id then
  return reply({
    run = '', now = now, fields = {}, skips = {}, samples = {}, notes = {}, examples = {},
    too_deep = 0, too_deep_example = '', domains = 0,
  })
end
local last_hold = call('ZRANGE', key('holds', id), -1, -1, 'WITHSCORES')[2]
local held_until = last_hold == 'inf' and -1 or tonumber(last_hold)
return reply({
  run = id, now = now,
  fields = as_table(call('HGETALL', key('run', id))),
  skips = as_table(call('HGETALL', key('skips', id))),
  samples = as_table(call('HGETALL', key('samples', id))),
  notes = as_table(call('HGETALL', key('notes', id))),
  examples = as_table(call('HGETALL', key('examples', id))),
  too_deep = call('HLEN', key('too_deep', id)),
  too_deep_example = call('HSCAN', key('too_deep', id), 0, 'COUNT', 20)[2][2]
    or call('HRANDFIELD', key('too_deep', id), 1, 'WITHVALUES')[2] or '',
  domains = call('ZCARD', key('backlog', id)),
  held_until = held_until and (held_until < 0 or held_until > now) and held_until or nil,
})
