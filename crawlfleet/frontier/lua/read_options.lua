-- Reads a run's ids and one of its sets of options.
-- In:  run, number
-- Out: ids, options (both JSON), or nothing if the run is gone

return reply({
  ids = call('HGET', key('run', input.run), 'ids') or nil,
  options = call('HGET', key('options', input.run), input.number) or nil,
})
