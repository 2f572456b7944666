-- Reads a slice of the jars that the first release stored, after deleting those that were moved.
-- In:  run, moved [name]
-- Out: jars {name: JSON}

local old = key('cookies', input.run)
if #input.moved > 0 and call('HDEL', old, unpack(input.moved)) > 0 then
  call('HSET', key('run', input.run), 'jars_moved', 1)
end
return reply({jars = as_table(call('HRANDFIELD', old, 20, 'WITHVALUES'))})
