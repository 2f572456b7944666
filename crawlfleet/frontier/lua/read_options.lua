-- Reads a run's ids and one of its sets of options.
-- In:  run, number
-- Out: ids, options (both JSON; absent if the run is gone), run_number, has_old_jars

return reply({
  ids = call('HGET', key('run', input.run), 'ids') or nil,
  options = call('HGET', key('options', input.run), input.number) or nil,
  run_number = tonumber(call('HGET', key('run', input.run), 'number')) or 0,
  has_old_jars = call('EXISTS', key('cookies', input.run)) == 1
    or call('HEXISTS', key('run', input.run), 'jars_moved') == 1,
})
