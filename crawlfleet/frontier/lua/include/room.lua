-- Says whether the partition has room for a request under MAX_QUEUED.
--
-- Sizes are in requests, with a long one counted several times (include/waiting.lua). The last
-- tenth of the room is kept for requests that can be fetched, of a run that has few for their
-- domain. The last twentieth is only for a run and a domain that both have few in all.
--@include waiting limits origins

local function is_held(domain)
  local stored = call('HGET', key('rules'), domain)
  for _, window in ipairs(stored and cjson.decode(stored).windows or {}) do
    if window[1] == 0 then return true end
  end
  return is_banned(domain)
end

local function is_failing(member)
  local origin = get_origin(read_member(member).origin)
  return origin.fails >= FAILING and not origin.dead
end

local function extra_in(run, domain)
  return tonumber(call('HGET', key('extra', run.id), domain)) or 0
end

local function size_of_run(run)
  local f = call('HMGET', key('run', run.id), 'admitted', 'settled', IN_FLIGHT)
  return (f[1] or 0) - (f[2] or 0) - (f[3] or 0) + extra_in(run, ALL_DOMAINS)
end

-- The room as one run's admission finds it.
local function open_room(run, cap)
  local f = call('HMGET', key('counters'), 'queued', 'extra')
  local used = (f[1] or 0) + (f[2] or 0)
  return {run = run, cap = cap, used = used, used_before = used, added = {}, domains = {}}
end

local function take_room(room, domain, member)
  local size = 1 + extra_of(member)
  room.used, room.added[domain] = room.used + size, (room.added[domain] or 0) + size
end

-- Returns nil, or the verdict 'F' or 'L' and whether that is for another reason than the number of
-- the run's own requests.
local function lacks_room(room, domain, member)
  local run, cap = room.run, room.cap
  if room.used + extra_of(member) < math.floor(0.9 * cap) then return nil end
  if room.used >= cap then return 'F', true end
  if run.paused then return 'L', true end
  room.domains[domain] = room.domains[domain] or {
    own = (call('ZSCORE', key('backlog', run.id), domain) or 0) + extra_in(run, domain),
    all = call('ZCARD', queue_key(spider_for(run, member), domain)), is_held = is_held(domain),
  }
  local found, added, few = room.domains[domain], room.added[domain] or 0, math.max(1, cap / 100)
  if found.is_held then return 'L', true end
  if found.own + added >= few then return 'L', extra_in(run, domain) >= few / 2 end
  -- One request gets in, since a failing site is only probed while it has one.
  if found.own + added > 0 and is_failing(member) then return 'L', true end
  if room.used < math.floor(0.95 * cap) then return nil end
  room.run_size = room.run_size or size_of_run(run)
  if room.run_size + room.used - room.used_before >= few then
    return 'L', extra_in(run, ALL_DOMAINS) >= few / 2
  end
  if found.all + added >= few then return 'L', true end
end
