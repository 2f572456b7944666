-- A domain's limits: sliding windows, spacing, concurrency and bans.
--
-- A policy is a crawler's defaults: {windows = {{hits, ms}, ...}, concurrency, burst, scope}.
-- A limit is the domain's state:
--   flying, unsent  leases that hold a slot, and a place in every window
--   sent, next      the last send, and the earliest next lease by spacing
--   gap, keep, span the spacing, hits to remember and for how long, as of the last lease
--   delay           the Crawl-delay as of the last lease
--   rest, slow, cut back-off: a pause, a longer gap, and when that last grew
--   waiters         spiders to wake when a lease frees its slot or place
--   last, reserved  the latest lease, and a time until which queues yield to borrow.lua
--@include due backoff

-- A crawler that comes this late for its turn does not push back the turns after it.
local CATCH_UP = 20
local limits, any_bans = {}, nil

local function get_limit(name)
  local limit = limits[name]
  if not limit then
    local packed = call('GET', key('limit', name))
    limit = packed and cmsgpack.unpack(packed) or {flying = 0, unsent = 0}
    limits[name] = limit
  end
  return limit
end

writers[#writers + 1] = function()
  for name, limit in pairs(limits) do
    if limit.changed then
      limit.changed = nil
      if limit.flying > 0 then
        call('SET', key('limit', name), cmsgpack.pack(limit))
      else
        local memory = math.max(limit.span or 0, limit.delay or 0, limit.slow and 300000 or 5000)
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

-- All that governs hits on a domain: the policy, overridden by the operator's rule.
local function get_gate(domain, policy)
  local stored = call('HGET', key('rules'), domain)
  local rule = stored and cjson.decode(stored) or {}
  local name = policy.scope .. domain
  return {
    domain = domain, name = name, limit = get_limit(name), burst = policy.burst,
    windows = rule.windows or policy.windows, by_rule = rule.windows ~= nil,
    concurrency = rule.concurrency or policy.concurrency,
  }
end

-- When the next hit may be leased, or nil if that depends on a lease still out.
local function opens_at(gate, delay)
  local limit = gate.limit
  local at = math.max(limit.next or 0, limit.rest or 0)
  if at > now then return at end
  if limit.flying >= gate.concurrency then return nil end
  if delay > 0 then
    if limit.unsent > 0 then return nil end
    at = math.max(at, (limit.sent or 0) + delay)
  end
  for _, window in ipairs(gate.windows) do
    local places = window[1] - limit.unsent
    if places <= 0 then return nil end
    local sent = call('LINDEX', key('hits', gate.name), places - 1)
    if sent then at = math.max(at, sent + window[2]) end
  end
  return at
end

local function await_lease(gate, spider)
  local limit = gate.limit
  limit.waiters = limit.waiters or {}
  if not limit.waiters[spider] then limit.waiters[spider], limit.changed = true, true end
end

-- Other spiders get a head start, or the one that freed the slot would always take it again.
local function wake_waiters(limit, lease)
  local waiters = limit.waiters or {}
  local shared = next(waiters, (next(waiters))) ~= nil
  for spider in pairs(waiters) do
    hasten(spider, lease.domain, shared and spider == lease.spider and now + 10 or now)
  end
  limit.waiters = nil
end

-- Gives the lease a slot, and a place in the windows until its hit is reported.
local function take_slot(gate, lease, delay)
  local limit, shortest = gate.limit, gate.windows[1]
  limit.gap = shortest and shortest[2] / shortest[1] or 0
  limit.delay, limit.keep, limit.span = delay > 0 and delay or nil, 0, 0
  for _, window in ipairs(gate.windows) do
    limit.keep, limit.span = math.max(limit.keep, window[1]), math.max(limit.span, window[2])
  end
  local gap = math.max(gate.burst and 0 or limit.gap, limit.slow or 0)
  local punctual = limit.next and now - limit.next <= CATCH_UP
  limit.next = gap > 0 and (punctual and limit.next or now) + gap or nil
  limit.flying, limit.unsent = limit.flying + 1, limit.unsent + 1
  limit.last, limit.changed = lease.id, true
  lease.limit, lease.slot, lease.unsent = gate.name, true, true
  lease.counted = shortest ~= nil or delay > 0
end

-- Turns the lease's place into a hit, or gives it back if the site saw nothing.
local function resolve_place(lease, hit)
  if not lease.unsent then return end
  local limit = get_limit(lease.limit)
  lease.unsent, limit.unsent, limit.changed = nil, math.max(0, limit.unsent - 1), true
  if hit then
    -- The clock is cut to whole milliseconds; round up, to stay on the site's side.
    limit.sent = now + 1
    if (limit.keep or 0) > 0 then
      local hits = key('hits', lease.limit)
      call('LPUSH', hits, limit.sent)
      call('LTRIM', hits, 0, limit.keep - 1)
      call('PEXPIRE', hits, math.ceil(limit.span) + 1000)
    end
  elseif limit.last == lease.id and limit.next and (limit.cut or 0) < lease.at then
    limit.next = now
    hasten(lease.spider, lease.domain, now)
  end
  wake_waiters(limit, lease)
end

local function free_slot(lease, report)
  if not lease.slot then return end
  resolve_place(lease, report.hit)
  local limit = get_limit(lease.limit)
  lease.slot, limit.flying, limit.changed = nil, math.max(0, limit.flying - 1), true
  back_off(limit, lease, report)
  wake_waiters(limit, lease)
end
