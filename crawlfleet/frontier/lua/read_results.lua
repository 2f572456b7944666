-- Reads what note_results.lua keeps.
-- Out: pages and failures ["<time> <JSON>"], newest first; pace {step: pages}; now

return reply({
  pages = call('LRANGE', key('latest', 'pages'), 0, -1),
  failures = call('LRANGE', key('latest', 'failures'), 0, -1),
  pace = as_table(call('HGETALL', key('pace'))),
  now = now,
})
