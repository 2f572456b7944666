-- Reads what incremental crawls know of a page, or replaces it.
-- In:  name (app and domain), fingerprint; page and keep_ms, to replace
-- Out: page, when reading one that is known

local memory = key('memory', input.name)
if not input.page then return reply({page = call('HGET', memory, input.fingerprint) or nil}) end
call('HSET', memory, input.fingerprint, input.page)
call('PEXPIRE', memory, input.keep_ms)
return reply({})
