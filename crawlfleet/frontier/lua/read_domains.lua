-- Describes domains of a run: the priorities that wait there, and what sets their pace.
-- In:  run, domains, policy
-- Out: domains {domain: {high, low, windows, reason}}
--@include pace

local described = {}
for _, domain in ipairs(input.domains) do
  local packed = call('HGET', key('levels', input.run), domain)
  if packed then
    local high, low = -math.huge, math.huge
    for level in pairs(cmsgpack.unpack(packed)) do
      high, low = math.max(high, tonumber(level)), math.min(low, tonumber(level))
    end
    local windows, reason = pace(get_throttle(domain, input.policy))
    described[domain] = {high = high, low = low, windows = windows, reason = reason}
  end
end
return reply({domains = described})
