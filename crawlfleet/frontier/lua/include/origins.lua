-- What is known of an origin (scheme, host and port): its robots.txt and whether it answers.
--
--   rules, expires, delay  robots.txt (absent if empty), when it expires, its Crawl-delay
--   probe, probed          the one lease that is testing the origin, and since when
--   fails, since, wait     failures in a row, the first of them, and when to try again
--   dead                   the error that its requests end in while it waits
--   good_page              one of its pages that has been served, kept as long as its robots.txt
--   good_url               while it fails: a URL of it that has worked before
--   down                   that URL has failed too, so it is in an outage
--   outage, outage_kept    when its latest outage began, and until when that is remembered
--   waited, patience       how long it has been waited for, and the most that it may be
--@include members robots_room

local FAILING, FORGET = 3, 300000
local origins = {}

local function get_origin(name)
  local origin = origins[name]
  if not origin then
    local f = call('HMGET', key('origin', name), 'probe', 'dead', 'has_rules', 'good_url', 'down',
                   'expires', 'delay', 'fails', 'wait', 'probed', 'since', 'outage', 'outage_kept',
                   'waited', 'patience')
    origin = {
      probe = f[1], dead = f[2], has_rules = f[3] and true, good_url = f[4] or nil, down = f[5],
      expires = tonumber(f[6]) or 0, delay = tonumber(f[7]) or 0, fails = tonumber(f[8]) or 0,
      wait = tonumber(f[9]) or 0, probed = tonumber(f[10]), since = tonumber(f[11]),
    }
    if f[13] and (origin.down or now < tonumber(f[13])) then
      origin.outage, origin.outage_kept = tonumber(f[12]), tonumber(f[13])
      origin.waited, origin.patience = tonumber(f[14]) or 0, tonumber(f[15])
    end
    origins[name] = origin
  end
  return origin
end

local function edit_origin(name, command, ...)
  local origin_key = key('origin', name)
  call(command, origin_key, ...)
  origins[name] = nil
  local origin = get_origin(name)
  if origin.probe then
    call('PERSIST', origin_key)
  else
    local till = math.max(origin.expires + 5000, origin.fails > 0 and origin.wait + FORGET or 0,
                          origin.outage_kept or 0)
    call('PEXPIREAT', origin_key, math.ceil(till))
  end
end

local function unlist_awaited(name)
  if call('ZREM', key('awaited'), name) == 1 then call('HDEL', key('awaited_why'), name) end
end

-- Forgets that the origin is failing, and any further fields that are named.
local function clear_failures(name, ...)
  edit_origin(name, 'HDEL', 'fails', 'since', 'wait', 'dead', 'good_url', 'down', ...)
  unlist_awaited(name)
end

-- Gives the origin a new start, with the whole time that an outage may last.
local function forget_failures(name)
  local origin = get_origin(name)
  if origin.fails > 0 or origin.outage then clear_failures(name, 'waited') end
end

-- What a crawler is told about the origin of its lease; nil if all is well and has been lately.
local function origin_view(origin)
  if origin.fails == 0 and not origin.outage then return nil end
  return {
    fails = origin.fails, good_url = origin.good_url, outage = origin.outage,
    down = origin.down and true or nil,
  }
end

-- What to do with a request now: 'page', 'robots' (fetch that first), MODE_FAIL, or 'wait' with
-- how long the origin has been unusable. With 'page' and 'robots', the second result says whether
-- this request is the probe.
local function mode_for(request)
  local origin = get_origin(request.origin)
  -- A robots.txt that cannot be fetched stops only the requests that obey it.
  local exempt = origin.dead and not request.needs_robots
    and cjson.decode(origin.dead).kind == 'robots'
  if exempt then return 'page', false end
  if origin.dead and now < origin.wait then return MODE_FAIL end
  local unknown = request.needs_robots and origin.expires <= now
  if not unknown and origin.fails < FAILING then return 'page', false end
  if origin.probe or now < origin.wait then
    return 'wait', now - (origin.since or origin.probed)
  end
  -- If this page fails too, its crawler tries the URL that has worked before.
  if origin.good_url and not unknown then return 'page', true end
  -- With no such URL, only a failure on robots.txt marks an origin as dead, so that a series of
  -- bad pages cannot. Requests that ignore robots.txt probe with a page every other time, in case
  -- only it fails.
  return (request.needs_robots or origin.fails % 2 == 0) and 'robots' or 'page', true
end

-- `from` is when the first page can go, so that the rules never expire unused.
local function store_robots(name, robots, from)
  if robots.rules then
    call('HSET', key('origin', name), 'rules', robots.rules, 'has_rules', 1)
  else
    call('HDEL', key('origin', name), 'rules', 'has_rules')
  end
  edit_origin(name, 'HSET', 'expires', math.ceil(from + robots.delay + robots.keep),
              'delay', robots.delay)
  for _, evicted in ipairs(make_robots_room(name, robots, from)) do
    if get_origin(evicted).has_rules then
      call('HDEL', key('origin', evicted), 'rules', 'has_rules')
      edit_origin(evicted, 'HSET', 'expires', now)
    end
  end
end
