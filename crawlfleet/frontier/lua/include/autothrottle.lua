-- Scrapy's AutoThrottle, with one delay for each download slot over all crawlers.

-- `auto` is {least, most, target}: the delay's bounds, and how many requests to have under way.
-- Returns whether the delay has changed.
local function adjust_delay(limit, auto, report)
  if not auto or not report.latency then return false end
  local old, wanted = limit.auto or 0, report.latency / auto.target
  local new = math.min(math.max(auto.least, wanted, (old + wanted) / 2), auto.most)
  -- Error pages and redirects are quick, so they may only lengthen the delay.
  if report.not_200 and new <= old then return false end
  limit.auto = new
  return true
end
