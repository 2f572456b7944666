-- Back-off: a refusal or time-out doubles the gap between a domain's hits, successes shrink it.

local LEAST_SLOW, MOST_SLOW = 50, 60000

local function back_off(limit, lease, report)
  if report.retry_after then
    limit.rest = math.max(limit.rest or 0, now + report.retry_after)
  end
  if report.served and limit.slow then
    -- A long gap brings few successes, so each counts for more.
    limit.slow = limit.slow * math.min(0.95, math.max(0.7, 1 - limit.slow / 10000))
    if limit.slow <= math.max(limit.gap or 0, 5) then limit.slow = nil end
  elseif report.strained and lease.at > (limit.cut or 0) then
    -- Requests that were already in flight at the last cut say nothing new.
    limit.cut = now
    limit.slow = math.min(MOST_SLOW, math.max(LEAST_SLOW, 2 * (limit.slow or limit.gap or 0)))
    limit.next = math.max(limit.next or 0, now + limit.slow)
  end
end
