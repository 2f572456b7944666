-- Remembers links beyond a run's maxdepth. admit.lua forgets one that is reached after all.
-- In:  run, most (how many to remember), links [[fingerprint, URL]]
-- Out: full (there is no use in sending more)

local too_deep, run_key = key('too_deep', input.run), key('run', input.run)
if call('EXISTS', run_key) == 0 then return reply({full = true}) end
local room = input.most - call('HLEN', too_deep)
for _, link in ipairs(input.links) do
  if room <= 0 then break end
  if call('SISMEMBER', key('seen', input.run), link[1]) == 0 then
    room = room - call('HSETNX', too_deep, link[1], link[2])
  end
end
if room <= 0 then call('HSET', run_key, 'too_deep_full', 1) end
return reply({full = room <= 0})
