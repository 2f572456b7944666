-- Reads an origin's stored robots.txt.
-- In:  origin
-- Out: rules, or nothing if they have expired

return reply({rules = call('HGET', key('origin', input.origin), 'rules') or nil})
