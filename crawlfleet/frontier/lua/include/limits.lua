-- A domain's limits: sliding windows, spacing, concurrency and bans.
--
-- A policy is a crawler's defaults: {windows = {{hits, ms}, ...}, concurrency, burst, adaptive,
-- ceiling, scope}. A throttle is the policy as it applies to one domain, with that domain's limit.
-- A limit is the domain's stored state:
--   IN_FLIGHT         how many leases have a permit
--   unsent            how many of those are not yet sent; each has a place in every window
--   sent              the time of the last send
--   turn, next        when the last lease was due, and the earliest next one by spacing
--   gap, keep, span   the spacing, hits to remember and for how long, by the windows last in force
--   delay             the Crawl-delay as of the last lease
--   rest              the end of a pause
--   FOR_ADDRESS_RATE  that pause is for ADDRESS_RATE, not for a Retry-After
--   slow, cut         back-off: a longer gap, and when that last grew
--   tuning            the adaptive controller's state (include/tuning.lua)
--   waiters           spiders to wake when a lease is sent or releases its permit
--   last, reserved    the latest lease, and a time until which queues yield to borrow.lua
--@include due backoff autothrottle

-- A crawler that comes this late for its turn does not push back the turns after it.
local CATCH_UP = 20
-- How long an idle domain remembers that it was slowed or sped up, and the limit that it met.
local PACE_MEMORY, LIMIT_MEMORY = 300000, 86400000
local limits, any_bans = {}, nil

local function get_limit(name)
  local limit = limits[name]
  if not limit then
    local packed = call('GET', key('limit', name))
    limit = packed and cmsgpack.unpack(packed) or {[IN_FLIGHT] = 0, unsent = 0}
    limits[name] = limit
  end
  return limit
end

writers[#writers + 1] = function()
  for name, limit in pairs(limits) do
    if limit.changed then
      limit.changed = nil
      if limit[IN_FLIGHT] > 0 then
        call('SET', key('limit', name), cmsgpack.pack(limit))
      else
        local memory = limit.tuning and limit.tuning.safe and LIMIT_MEMORY
          or (limit.slow or limit.tuning or limit.auto) and PACE_MEMORY or 5000
        memory = math.max(memory, limit.span or 0, limit.delay or 0)
        local till = math.max(now, limit.next or 0, limit.rest or 0) + memory
        call('SET', key('limit', name), cmsgpack.pack(limit), 'PXAT', math.ceil(till))
      end
    end
  end
end

local function is_banned(domain)
  if any_bans == nil then any_bans = call('EXISTS', key('bans')) == 1 end
  while any_bans and domain do
    if call('HEXISTS', key('bans'), domain) == 1 then return true end
    domain = string.match(domain, '^[^.]*%.(.+)$')
  end
  return false
end

-- Returns the policy for a domain, overridden by the operator's rule, with the domain's limit.
local function get_throttle(domain, policy)
  local stored = call('HGET', key('rules'), domain)
  local rule = stored and cjson.decode(stored) or {}
  local name = policy.scope .. domain
  return {
    domain = domain, name = name, limit = get_limit(name), burst = policy.burst,
    windows = rule.windows or rule.adaptive and policy.ceiling or policy.windows,
    by_rule = rule.windows ~= nil, concurrency = rule.concurrency or policy.concurrency,
    adaptive = rule.adaptive or (rule.adaptive == nil and policy.adaptive),
  }
end

local function spacing_of(windows)
  local shortest = windows[1]
  return shortest and shortest[1] > 0 and shortest[2] / shortest[1] or 0
end

-- Brings the limit in line with the throttle, whose rule may have changed since the last lease.
local function sync_limit(throttle)
  local limit, gap, keep, span = throttle.limit, spacing_of(throttle.windows), 0, 0
  for _, window in ipairs(throttle.windows) do
    keep, span = math.max(keep, window[1]), math.max(span, window[2])
  end
  if gap ~= limit.gap or keep ~= limit.keep or span ~= limit.span then
    if span > (limit.span or span) then
      call('PEXPIRE', key('hits', throttle.name), math.ceil(span) + 1000)
    end
    limit.gap, limit.keep, limit.span, limit.changed = gap, keep, span, true
  end
  if (limit.tuning ~= nil) ~= (throttle.adaptive == true) then
    limit.tuning, limit.changed = throttle.adaptive and new_tuning() or nil, true
    if throttle.adaptive then limit.slow = nil end
  end
end

local function space_next(throttle)
  local limit = throttle.limit
  local gap = limit.tuning and math.max(limit.gap, 1000 / limit.tuning.rate)
    or throttle.burst and 0 or limit.gap
  limit.next = limit.turn and gap > 0 and limit.turn + gap or nil
  if limit.slow then
    limit.next = math.max(limit.next or 0, math.max(limit.turn or 0, limit.cut) + limit.slow)
  end
end

-- When the next hit may be leased, or nil if that depends on a lease still out.
local function opens_at(throttle, delay)
  sync_limit(throttle)
  space_next(throttle)
  local limit = throttle.limit
  local at = math.max(limit.next or 0, limit.rest or 0)
  if at > now then return at end
  if limit[IN_FLIGHT] >= throttle.concurrency then return nil end
  if delay > 0 then
    if limit.unsent > 0 then return nil end
    at = math.max(at, (limit.sent or 0) + delay)
  end
  for _, window in ipairs(throttle.windows) do
    local places = window[1] - limit.unsent
    if places <= 0 then return nil end
    local sent = call('LINDEX', key('hits', throttle.name), places - 1)
    if sent then at = math.max(at, sent + window[2]) end
  end
  return at
end

local function await_lease(throttle, spider)
  local limit = throttle.limit
  limit.waiters = limit.waiters or {}
  if not limit.waiters[spider] then limit.waiters[spider], limit.changed = true, true end
end

local function wake_waiters(limit, lease)
  if not limit.waiters then return end
  for spider in pairs(limit.waiters) do make_due(spider, lease.domain, now) end
  limit.waiters = nil
end

-- Gives the lease a permit, and a place in the windows until its hit is reported. Call `opens_at`
-- first.
local function take_permit(throttle, lease, delay)
  local limit = throttle.limit
  limit.delay = delay > 0 and delay or nil
  limit.turn = limit.next and now - limit.next <= CATCH_UP and limit.next or now
  space_next(throttle)
  limit[IN_FLIGHT], limit.unsent = limit[IN_FLIGHT] + 1, limit.unsent + 1
  limit.last, limit.changed = lease.id, true
  lease.limit, lease[HAS_PERMIT], lease.unsent = throttle.name, true, true
  lease.counted = limit.keep > 0 or delay > 0
end

-- Turns the lease's place into a hit, or gives it back if the site saw nothing.
local function resolve_unsent(lease, hit)
  if not lease.unsent then return end
  for i = 1, lease.extra and #lease.extra or 0 do resolve_unsent(lease.extra[i], hit) end
  local limit = get_limit(lease.limit)
  lease.unsent, limit.unsent, limit.changed = nil, math.max(0, limit.unsent - 1), true
  if hit then
    -- The clock is cut to whole milliseconds; round up, so that the next hit is never early.
    limit.sent = now + 1
    if (limit.keep or 0) > 0 then
      local hits = key('hits', lease.limit)
      call('LPUSH', hits, limit.sent)
      call('LTRIM', hits, 0, limit.keep - 1)
      call('PEXPIRE', hits, math.ceil(limit.span) + 1000)
    end
  elseif limit.last == lease.id and limit.next and (limit.cut or 0) < lease.at then
    limit.turn = nil
    make_due(lease.spider, lease.domain, now)
  end
  wake_waiters(limit, lease)
end

local function release_permit(lease, report)
  if not lease[HAS_PERMIT] then return end
  resolve_unsent(lease, report.hit)
  for i = 1, lease.extra and #lease.extra or 0 do
    local part = lease.extra[i]
    release_permit(part, {})
    if adjust_delay(get_limit(part.limit), part.auto, report) then
      make_due(lease.spider, lease.domain, now)
    end
  end
  local limit = get_limit(lease.limit)
  lease[HAS_PERMIT], limit[IN_FLIGHT], limit.changed = nil, math.max(0, limit[IN_FLIGHT] - 1), true
  local slow = limit.slow
  back_off(limit, lease, report)
  -- The domain's due time was set by the longer gap, so it is now too late.
  if slow and (limit.slow or 0) < slow then make_due(lease.spider, lease.domain, now) end
  wake_waiters(limit, lease)
end
