-- What is known of an origin (scheme, host and port): its robots.txt and whether it answers.
--
--   rules, expires, delay  robots.txt (absent if empty), when it expires, its Crawl-delay
--   probe, probed          the one lease that is testing the origin, and since when
--   fails, since, wait     failures in a row, the first of them, and when to try again
--   dead                   the error that its requests end in while it waits
--@include members

local FAILING, LONGEST_WAIT, DEAD_WAIT, FORGET = 3, 10000, 30000, 300000
local origins = {}

local function get_origin(name)
  local origin = origins[name]
  if not origin then
    local f = call('HMGET', key('origin', name), 'expires', 'delay', 'probe', 'probed', 'fails',
                   'since', 'wait', 'dead', 'has_rules')
    origin = {
      expires = tonumber(f[1]) or 0, delay = tonumber(f[2]) or 0, probe = f[3],
      probed = tonumber(f[4]), fails = tonumber(f[5]) or 0, since = tonumber(f[6]),
      wait = tonumber(f[7]) or 0, dead = f[8], has_rules = f[9] and true,
    }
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
    local till = math.max(origin.expires + 5000, origin.fails > 0 and origin.wait + FORGET or 0)
    call('PEXPIREAT', origin_key, math.ceil(till))
  end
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
  -- Only a failure on robots.txt marks an origin as dead, so that a series of bad pages cannot.
  -- Requests that ignore robots.txt probe with a page every other time, in case only it fails.
  return (request.needs_robots or origin.fails % 2 == 0) and 'robots' or 'page', true
end

-- The origin is marked as dead once it has failed for `give_up` ms. With no `give_up`, it is not.
local function note_failure(name, error, give_up)
  local origin = get_origin(name)
  local continues = origin.since and now < origin.wait + FORGET
  local fails, since = continues and origin.fails + 1 or 1, continues and origin.since or now
  local wait = math.min(LONGEST_WAIT, math.max(500, now - since))
  if continues and origin.dead or give_up and fails > FAILING and now - since >= give_up then
    wait = DEAD_WAIT
    call('HSET', key('origin', name), 'dead', give_up and cjson.encode(error) or origin.dead)
  else
    call('HDEL', key('origin', name), 'dead')
  end
  edit_origin(name, 'HSET', 'fails', fails, 'since', since, 'wait', now + wait)
end

local function note_answer(name)
  if get_origin(name).fails > 0 then edit_origin(name, 'HDEL', 'fails', 'since', 'wait', 'dead') end
end

-- Lets the origin be tried at once, as if it had never failed.
local function forget_failures(name)
  note_answer(name)
end

-- The origin answered or did not: `report` has `error` for a failure that counts against it, with
-- `give_up` and, for an origin whose robots.txt has never been had, perhaps `give_up_new`.
local function update_origin(lease, report)
  if report.error then
    local new = get_origin(lease.origin).expires == 0 and read_member(lease.member).needs_robots
    local give_up = new and report.give_up_new or report.give_up
    note_failure(lease.origin, report.error, lease.view.mode == 'robots' and give_up or nil)
  elseif report.answered then
    note_answer(lease.origin)
  end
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
end
