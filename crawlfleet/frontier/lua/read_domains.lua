-- Describes domains of a run: the priorities that wait there, and what sets their pace.
-- In:  run, domains, policy
-- Out: {domain: {high, low, windows, reason}}
--@include limits

local function pace(domain)
  if is_banned(domain) then return {{0, 1000}}, 'banned' end
  local gate = get_gate(domain, input.policy)
  local limit, windows = gate.limit, gate.windows
  if (limit.rest or 0) > now then return {{1, limit.rest - now}}, 'retry_after' end
  local gap = windows[1] and windows[1][2] / windows[1][1] or 0
  if (limit.slow or 0) > math.max(gap, limit.delay or 0) then
    return {{1, math.ceil(limit.slow)}}, 'back_off'
  end
  if (limit.delay or 0) > gap then return {{1, limit.delay}}, 'crawl_delay' end
  return windows, gate.by_rule and 'domain_rule' or 'default'
end

local described = {}
for _, domain in ipairs(input.domains) do
  local packed = call('HGET', key('levels', input.run), domain)
  if packed then
    local high, low = -math.huge, math.huge
    for level in pairs(cmsgpack.unpack(packed)) do
      high, low = math.max(high, tonumber(level)), math.min(low, tonumber(level))
    end
    local windows, reason = pace(domain)
    described[domain] = {high = high, low = low, windows = windows, reason = reason}
  end
end
return reply(described)
