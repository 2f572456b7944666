-- Leases requests from the head of one domain's queue.
--@include leases turns

-- A request reclaimed SUSPECT times goes only to a crawler that holds no other such request, so
-- the deaths from there to CONDEMNED are its own.
local SUSPECT, CONDEMNED = 2, 4
local CRASHED = cjson.encode({
  kind = 'crashed_worker', message = 'every crawler that took this request died',
})
-- Per look at a domain: how many waiting requests to see past, and how many to park or fail.
local LOOK_PAST, PARK_AT_ONCE, DOOM_AT_ONCE = 50, 100, 50

local function grant(round, gate, run, request, score, mode)
  repeat
    round.number = round.number + 1
  until not get_lease(round.call .. round.number)
  local origin = get_origin(request.origin)
  local lease = {
    id = round.call .. round.number, at = now, spider = round.spider, domain = gate.domain,
    member = request.member, score = score, run = run.id, origin = request.origin,
  }
  if mode ~= 'doomed' then
    take_slot(gate, lease, request.needs_robots and origin.delay or 0)
    pass_turn(gate.limit, round.spider)
  end
  lease.view = {
    mode = mode, counted = lease.counted, capped = run.max_pages ~= nil,
    suspect = mode ~= 'doomed' and request.reclaims >= SUSPECT or nil,
    rules = origin.has_rules and origin.expires or nil,
    error = mode == 'doomed' and (request.reclaims >= CONDEMNED and CRASHED or origin.dead) or nil,
  }
  if lease.view.suspect then round.suspect = false end
  count_queued(run, gate.domain, score, -1)
  count(run, 'flying', 1)
  keep_lease(lease)
  round.granted[#round.granted + 1] = lease
  return lease
end

-- Deals with one member. Returns 'granted', 'moved', 'parked', 'doomed' or 'passed'; or 'closed',
-- with when the domain opens.
local function consider(round, gate, member, score)
  local request = read_member(member)
  if not request then
    call('SADD', key('unreadable'), member)
    return 'moved'
  end
  local run = get_run(request.run)
  local verdict = fate(run, request)
  if verdict == 'drop' then drop(run, gate.domain, score, request) end
  if verdict == 'hold' then hold(run, gate.domain, score, member) end
  if verdict then return 'moved' end

  local mode, detail = approach(request)
  if mode == 'doomed' or request.reclaims >= CONDEMNED then
    grant(round, gate, run, request, score, 'doomed')
    return 'doomed'
  end
  if mode == 'wait' then
    -- Parking upsets the order of priority, so a short wait is spent in the queue.
    if detail < 2000 then return 'passed' end
    park(gate.domain, score, member, now + math.min(detail / 2, 30000))
    return 'parked'
  end
  if request.reclaims >= SUSPECT and not round.suspect then return 'passed' end

  local at = opens_at(gate, request.needs_robots and get_origin(request.origin).delay or 0)
  if not at then await_lease(gate, round.spider) end
  at = turn_at(gate, round.spider, math.max(at or now + 1000, gate.limit.reserved or 0))
  if at > now then return 'closed', at end
  if round.share == 0 then return 'closed', now end
  local lease = grant(round, gate, run, request, score, mode)
  if detail then
    lease.probe = true
    edit_origin(request.origin, 'HSET', 'probe', lease.id, 'probed', now)
  end
  return 'granted'
end

-- Leases up to round.share requests. Returns when to look at the domain again, or nil if its
-- queue is empty.
local function serve(round, domain)
  if is_banned(domain) then return NEVER + now end
  local queue, gate = queue_key(round.spider, domain), get_gate(domain, round.policy)
  local done = {granted = 0, moved = 0, parked = 0, doomed = 0, passed = 0}
  local size = 3
  while true do
    local head = call('ZRANGE', queue, done.passed, done.passed + size - 1, 'WITHSCORES')
    for i = 1, #head, 2 do
      local action, at = consider(round, gate, head[i], tonumber(head[i + 1]))
      if action == 'closed' then return at end
      done[action] = done[action] + 1
      if action ~= 'passed' then call('ZREM', queue, head[i]) end
      if action == 'granted' or action == 'doomed' then round.share = round.share - 1 end
      round.steps = round.steps - 1
      if done.doomed >= DOOM_AT_ONCE or (done.doomed > 0 and round.share <= 0) then
        return now + 2 * done.doomed
      end
      if done.passed >= LOOK_PAST or done.parked >= PARK_AT_ONCE then return now + 250 end
      if round.steps <= 0 or round.share < 0 then return now end
    end
    if #head < 2 * size then return done.passed > 0 and now + 250 or nil end
    size = 16
  end
end
