-- Reads a bounded sample of what this partition has, for operators.
-- In:  most (of each list)
-- Out: open (how many runs), active ["<crawl> <run>"], recent {run: when it last opened or closed},
--      queued, spiders, bans [name], rules {domain: JSON}

return reply({
  open = call('ZCARD', key('active')),
  active = call('ZRANGE', key('active'), 0, input.most - 1),
  recent = as_table(call('ZRANGE', key('recent'), 0, input.most - 1, 'REV', 'WITHSCORES')),
  queued = tonumber(call('HGET', key('counters'), 'queued')) or 0,
  spiders = call('SRANDMEMBER', key('spiders'), input.most),
  bans = call('HRANDFIELD', key('bans'), input.most),
  rules = as_table(call('HRANDFIELD', key('rules'), input.most, 'WITHVALUES')),
})
