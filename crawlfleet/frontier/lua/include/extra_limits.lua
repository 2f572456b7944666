-- Limits that hold beside a domain's own: those of a Scrapy project, and a crawl's `rate`.
--
-- Each is a throttle with a limit of its own (include/limits.lua), so that it slows no other spider
-- or crawl. A request is leased only when all of them are open, and its lease then has a permit of
-- each in `extra`. Beside the usual fields, such a limit has:
--   auto     the delay that AutoThrottle has reached
--   stretch  the random factor, of at least 1, by which the next delay is longer
--@include limits

-- One table, since Lua allows a script only 200 local names.
local extra_limits = {}

-- As in Scrapy, this is `meta["download_slot"]`, or else the request's host.
function extra_limits.download_slot(request)
  if string.find(request.member, '"download_slot"', 1, true) then
    local readable, name = pcall(function()
      local rest = string.match(request.member, '^' .. string.rep('%S* ', 6) .. '(.*)')
      return cjson.decode(rest).payload.meta.download_slot
    end)
    if readable and (type(name) == 'string' or type(name) == 'number') then return name .. '' end
  end
  return string.match(request.origin, '//%[(.-)%]') or string.match(request.origin, '//([^:]*)')
end

-- Returns the throttles: the crawl's if it has a rate, and the download slot's if there is one.
function extra_limits.throttles(policy, spider, domain, run, slot)
  local throttles = {}
  if run and run.rate then
    local name = 'crawl:' .. policy.scope .. run.id .. '/' .. domain
    throttles[1] = {
      name = name, limit = get_limit(name), windows = cjson.decode(run.rate), burst = policy.burst,
      concurrency = math.huge, delay = 0, jitter = 0, of_crawl = true,
    }
  end
  if policy.project then
    local given = policy.project.named[slot] or policy.project.usual
    local name = 'slot:' .. policy.scope .. string.match(spider, '[^+]*') .. '/' .. slot
    local limit, auto = get_limit(name), policy.project.auto
    if auto and not limit.auto then limit.auto = given.delay end
    throttles[#throttles + 1] = {
      name = name, limit = limit, windows = {}, concurrency = given.concurrency, auto = auto,
      delay = auto and limit.auto or given.delay, jitter = given.jitter,
    }
  end
  return throttles
end

-- When the throttle next allows a request, or nil if that depends on a lease still out.
function extra_limits.opens_at(throttle)
  return opens_at(throttle, throttle.delay * (throttle.limit.stretch or 1))
end

-- For a queued request: when to look again, and the throttle that is closed; nil if none is.
function extra_limits.closed_until(throttles, spider)
  for _, throttle in ipairs(throttles) do
    local at = extra_limits.opens_at(throttle)
    if not at then await_lease(throttle, spider) end
    at = math.max(at or now + 1000, throttle.limit.reserved or 0)
    if at > now then return at, throttle end
  end
end

-- Call `extra_limits.opens_at` and `take_permit` first.
function extra_limits.take_permits(throttles, lease)
  for i, throttle in ipairs(throttles) do
    local part = {
      id = lease.id, at = now, spider = lease.spider, domain = lease.domain, auto = throttle.auto,
    }
    local stretch = math.max(1, 1 + throttle.jitter * (2 * math.random() - 1))
    take_permit(throttle, part, throttle.delay * stretch)
    throttle.limit.stretch = stretch
    lease.extra, lease.counted = lease.extra or {}, lease.counted or part.counted
    lease.extra[i] = part
  end
end
