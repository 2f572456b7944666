-- Reads a sample of the runs that have requests in the overflow, leaving out paused ones.
-- In:  most
-- Out: runs

local runs = {}
for _, id in ipairs(call('SRANDMEMBER', key('spilling'), input.most)) do
  if call('HEXISTS', key('run', id), 'paused') == 0 then runs[#runs + 1] = id end
end
return reply({runs = runs})
