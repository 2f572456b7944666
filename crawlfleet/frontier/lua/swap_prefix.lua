-- Reads the cluster's TOPIC_PREFIX, after storing a new one if there is none or it is the old one.
-- In:  new, old; both may be left out
-- Out: prefix ('' for none)

local stored = call('GET', key('prefix'))
if input.new and (not stored or stored == input.old) then
  stored = input.new
  call('SET', key('prefix'), stored)
end
return reply({prefix = stored or ''})
