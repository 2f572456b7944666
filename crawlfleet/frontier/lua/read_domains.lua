-- Describes domains of some runs: the priorities that wait there, and what sets their pace.
-- In:  runs {run: [domain]}, policy
-- Out: domains {run: {domain: {high, low, windows, reason}}}
--@include pace

-- By the slowest of the windows.
local function average_gap(windows)
  local gap = 0
  for _, window in ipairs(windows) do gap = math.max(gap, window[2] / window[1]) end
  return gap
end

local function describe(run, domain)
  local packed = call('HGET', key('levels', run), domain)
  if not packed then return nil end
  local high, low = -math.huge, math.huge
  for level in pairs(cmsgpack.unpack(packed)) do
    high, low = math.max(high, tonumber(level)), math.min(low, tonumber(level))
  end
  local windows, reason = pace(get_throttle(domain, input.policy))
  local rate, project = call('HGET', key('run', run), 'rate'), input.policy.project
  if rate and average_gap(cjson.decode(rate)) > average_gap(windows) then
    windows, reason = cjson.decode(rate), 'crawl_rate'
  end
  local delay = project and (project.auto and project.auto.least or project.usual.delay) or 0
  if delay > average_gap(windows) then windows, reason = {{1, delay}}, 'download_delay' end
  return {high = high, low = low, windows = windows, reason = reason}
end

local described = {}
for run, domains in pairs(input.runs) do
  described[run] = {}
  for _, domain in ipairs(domains) do described[run][domain] = describe(run, domain) end
end
return reply({domains = described})
