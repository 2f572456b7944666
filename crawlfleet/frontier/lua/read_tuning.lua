-- What the adaptive controller has found out about a domain.
-- In:  domain, policy
-- Out: windows and reason (the pace now), safe (windows that the site accepts), cut (whether it
--      ever had to slow down), blocked, and window_ms (of an inferred window)
--@include pace

local throttle = get_throttle(input.domain, input.policy)
local tuning = throttle.limit.tuning or new_tuning()
local windows, reason = pace(throttle)
-- Once the rate has grown well past the last cut, that cut was not the site's limit.
local safe = math.min(tuning.good, math.max(tuning.safe or math.huge, 0.7 * tuning.good))
local at_ceiling = reason == 'crawl_delay'
  or reason == 'default' and not tuning.safe and tuning.good >= MARGIN * tuning.rate
return reply({
  windows = windows, reason = reason, safe = at_ceiling and windows or {as_window(safe, tuning)},
  cut = tuning.safe ~= nil, blocked = tuning.block ~= nil,
  window_ms = tuning.window and tuning.window[2],
})
