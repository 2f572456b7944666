-- Back-off: a refusal or time-out doubles the gap between a domain's hits, and successes shrink it.
-- On an adaptive domain, include/tuning.lua sets the gap instead.
--@include tuning

local LEAST_SLOW, MOST_SLOW = 50, 60000

local function back_off(limit, lease, report)
  local rest = report.retry_after or report.address_wait
  if rest and now + rest > (limit.rest or 0) then
    limit.rest, limit[FOR_ADDRESS_RATE] = now + rest, report.address_wait and true
  end
  local usual = math.max(limit.gap or 0, limit.delay or 0)
  if limit.tuning then
    tune(limit, lease, report, 1000 / usual)
  elseif report.served and limit.slow then
    -- Successes are rare while the gap is long, so each one then shrinks it by more.
    limit.slow = limit.slow * math.min(0.95, math.max(0.7, 1 - limit.slow / 10000))
    if limit.slow <= math.max(usual, 5) then limit.slow = nil end
  elseif report.overloaded and lease.at > (limit.cut or 0) then
    -- Only a request that was leased after the last slow-down can show that it was not enough.
    local doubled = math.max(LEAST_SLOW, 2 * usual, 2 * (limit.slow or 0))
    limit.cut, limit.slow = now, math.min(doubled, math.max(MOST_SLOW, 2 * usual))
  end
end
