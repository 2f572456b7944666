-- Says that a REST service waits for the replies with a uuid.
-- In:  uuid, keep_ms
-- Out: now

call('SET', key('asked', input.uuid), 1, 'PX', input.keep_ms)
return reply({now = now})
