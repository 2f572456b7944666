-- Says what sets a domain's pace at this moment.
--@include limits

-- A rate in hits a second, as a window that is no faster.
local function as_window(rate, tuning)
  local seconds = tuning.window and math.floor(tuning.window[2] / 1000 + 0.5)
  if not seconds or rate * seconds < 5 then seconds = rate >= 10 and 1 or 10 end
  if rate * seconds < 5 then return {1, math.ceil(10 / rate) * 100} end
  return {math.floor(rate * seconds + 1e-6), seconds * 1000}
end

-- Returns windows, and the reason for them.
local function pace(throttle)
  if is_banned(throttle.domain) then return {{0, 1000}}, 'banned' end
  local limit, gap = throttle.limit, spacing_of(throttle.windows)
  if (limit.rest or 0) > now then
    local reason = limit[FOR_ADDRESS_RATE] and 'address_rate' or 'retry_after'
    return {{1, math.ceil(limit.rest - now)}}, reason
  end
  local usual = math.max(gap, limit.delay or 0)
  if (limit.slow or 0) > usual then return {{1, math.ceil(limit.slow)}}, 'back_off' end
  local tuning = throttle.adaptive and (limit.tuning or new_tuning())
  if tuning and tuning.rate < 1000 / usual then
    local reason = tuning.window and 'adaptive_window' or 'adaptive'
    return {as_window(tuning.rate, tuning)}, reason
  end
  if (limit.delay or 0) > gap then return {{1, limit.delay}}, 'crawl_delay' end
  return throttle.windows, throttle.by_rule and 'domain_rule' or 'default'
end
