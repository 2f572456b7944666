-- Deletes all that this partition has of a run.
-- In:  run

for _, name in ipairs(RUN_KEYS) do call('UNLINK', key(name, input.run)) end
call('ZREM', key('recent'), input.run)
call('SREM', key('spilling'), input.run)
return reply({})
