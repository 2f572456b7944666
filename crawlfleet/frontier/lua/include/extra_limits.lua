-- Limits that hold beside a domain's own: those of a Scrapy project, and a crawl's `rate`.
--
-- Each is a throttle with a limit of its own (include/limits.lua), so that it slows no other spider
-- or crawl. A request is leased only when all of them are open, and its lease then has a permit of
-- each in `extra`. Beside the usual fields, such a limit has:
--   auto     the delay that AutoThrottle has reached
--   stretch  the random factor, of at least 1, by which the next delay is longer
--@include limits

-- As in Scrapy, this is `meta["download_slot"]`, or else the request's host.
local function download_slot(request)
  if string.find(request.member, '"download_slot"', 1, true) then
    local readable, name = pcall(function()
      local rest = string.match(request.member, '^' .. string.rep('%S* ', 6) .. '(.*)')
      return cjson.decode(rest).payload.meta.download_slot
    end)
    if readable and (type(name) == 'string' or type(name) == 'number') then return name .. '' end
  end
  return string.match(request.origin, '//%[(.-)%]') or string.match(request.origin, '//([^:]*)')
end

local function project_throttle(policy, spider, slot)
  local given = policy.project.named[slot] or policy.project.usual
  local name = 'slot:' .. policy.scope .. spider .. '/' .. slot
  local limit, auto = get_limit(name), policy.project.auto
  if auto and not limit.auto then limit.auto = given.delay end
  return {
    name = name, limit = limit, windows = {}, concurrency = given.concurrency, auto = auto,
    delay = auto and limit.auto or given.delay, jitter = given.jitter,
  }
end

local function crawl_throttle(policy, run, domain)
  local name = 'crawl:' .. policy.scope .. run.id .. '/' .. domain
  return {
    name = name, limit = get_limit(name), windows = cjson.decode(run.rate), burst = policy.burst,
    concurrency = math.huge, delay = 0, jitter = 0,
  }
end

-- When it next allows a request, or nil if that depends on a lease still out.
local function extra_opens_at(throttle)
  return opens_at(throttle, throttle.delay * (throttle.limit.stretch or 1))
end

-- For a queued request: when to look at it again, or nil if the throttle is open.
local function extra_closed_until(throttle, spider)
  local at = extra_opens_at(throttle)
  if not at then await_lease(throttle, spider) end
  at = math.max(at or now + 1000, throttle.limit.reserved or 0)
  return at > now and at or nil
end

-- Call `extra_opens_at` and `take_permit` first.
local function take_extra_permit(throttle, lease)
  local part = {
    id = lease.id, at = now, spider = lease.spider, domain = lease.domain, auto = throttle.auto,
  }
  local stretch = math.max(1, 1 + throttle.jitter * (2 * math.random() - 1))
  take_permit(throttle, part, throttle.delay * stretch)
  throttle.limit.stretch = stretch
  lease.extra, lease.counted = lease.extra or {}, lease.counted or part.counted
  lease.extra[#lease.extra + 1] = part
end
