-- Describes domains of some runs: the priorities that wait there, and what sets their pace.
-- In:  runs {run: [domain]}, policy
-- Out: domains {run: {domain: {high, low, windows, reason}}}
--@include pace

local function describe(run, domain)
  local packed = call('HGET', key('levels', run), domain)
  if not packed then return nil end
  local high, low = -math.huge, math.huge
  for level in pairs(cmsgpack.unpack(packed)) do
    high, low = math.max(high, tonumber(level)), math.min(low, tonumber(level))
  end
  local windows, reason = pace(get_throttle(domain, input.policy))
  return {high = high, low = low, windows = windows, reason = reason}
end

local described = {}
for run, domains in pairs(input.runs) do
  described[run] = {}
  for _, domain in ipairs(domains) do described[run][domain] = describe(run, domain) end
end
return reply({domains = described})
