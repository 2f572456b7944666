-- Leases requests from the head of one domain's queue. `round` is the state of one call of
-- exchange.lua.
--@include leases turns slow_hosts crawl_turns extra_limits

-- A request that was reclaimed SUSPECT times may be what kills its crawlers. From then on it goes
-- only to a crawler with no other such request, so that a further crash can be blamed on it. After
-- MOST_RECLAIMS it fails without being fetched.
local SUSPECT, MOST_RECLAIMS = 2, 4
local CRASHED = cjson.encode({
  kind = 'crashed_worker', message = 'every crawler that took this request died',
})
-- Per look at a domain: how many waiting requests to see past, and how many to park or fail.
local LOOK_PAST, PARK_AT_ONCE, FAIL_AT_ONCE = 50, 100, 50

local function grant(round, throttle, run, request, score, mode)
  repeat
    round.number = round.number + 1
  until not get_lease(round.call .. round.number)
  local origin = get_origin(request.origin)
  local lease = {
    id = round.call .. round.number, at = now, spider = round.spider, domain = throttle.domain,
    member = request.member, score = score, run = run.id, origin = request.origin,
  }
  if mode ~= MODE_FAIL then
    take_permit(throttle, lease, request.needs_robots and origin.delay or 0)
    if request.extras then extra_limits.take_permits(request.extras, lease) end
    pass_turn(throttle.limit, round.spider)
  end
  lease.view = {
    mode = mode, counted = lease.counted, capped = run.max_pages ~= nil,
    suspect = mode ~= MODE_FAIL and request.reclaims >= SUSPECT or nil,
    rules = origin.has_rules and origin.expires or nil, origin = origin_view(origin),
    jar = run.has_jars and tonumber(call('ZSCORE', key('jar_versions', run.id), throttle.domain))
      or nil,
    error = mode == MODE_FAIL and (request.reclaims >= MOST_RECLAIMS and CRASHED or origin.dead)
      or nil,
  }
  if lease.view.suspect then round.takes_suspect = false end
  count_queued(run, throttle.domain, score, -1, -extra_of(request.member))
  count(run, IN_FLIGHT, 1)
  keep_lease(lease)
  round.granted[#round.granted + 1] = lease
  return lease
end

-- Deals with one member. Returns 'granted', 'moved', 'parked', 'failed' or 'passed'; or 'closed',
-- with the time at which the domain's limits next allow a request, and the run if only its own
-- rate is the cause.
local function consider(round, throttle, member, score)
  local request = read_member(member)
  if not request then
    call('SADD', key('unreadable'), member)
    return 'moved'
  end
  local run = get_run(request.run)
  local verdict = action_for(run, request)
  if verdict == 'drop' then drop(run, throttle.domain, score, request) end
  if verdict == 'set_aside' then set_aside(run, throttle.domain, score, member) end
  if verdict then return 'moved' end

  local mode, detail = mode_for(request)
  if mode == MODE_FAIL or request.reclaims >= MOST_RECLAIMS then
    grant(round, throttle, run, request, score, MODE_FAIL)
    return 'failed'
  end
  if mode == 'wait' then
    -- Parking upsets the order of priority, so a short wait is spent in the queue.
    if detail < 2000 then return 'passed' end
    park(throttle.domain, score, member, now + math.min(detail / 2, 30000))
    return 'parked'
  end
  if request.reclaims >= SUSPECT and not round.takes_suspect then return 'passed' end

  if round.policy.project or run.rate then
    local slot = round.policy.project and extra_limits.download_slot(request)
    request.extras = extra_limits.throttles(round.policy, round.spider, throttle.domain, run, slot)
    local opens, closed = extra_limits.closed_until(request.extras, round.spider)
    if opens then return 'closed', opens, closed.of_crawl and run.id end
  end
  local at = opens_at(throttle, request.needs_robots and get_origin(request.origin).delay or 0)
  if not at then await_lease(throttle, round.spider) end
  at = turn_at(throttle, round.spider, math.max(at or now + 1000, throttle.limit.reserved or 0))
  if at > now then return 'closed', at end
  if round.share == 0 then return 'closed', now end
  local speed, deferred_score = claim_share(round, throttle.limit, run)
  if not speed then return 'closed', deferred_score end
  local lease = grant(round, throttle, run, request, score, mode)
  lease.view.speed = speed
  if detail then
    lease.probe = true
    edit_origin(request.origin, 'HSET', 'probe', lease.id, 'probed', now)
  end
  return 'granted'
end

-- In a shared queue, a crawl that waits for its own rate lets the others go first. `resting` is
-- {runs = {run: true}, at = when the first of them may go on}.
local function serve_queue(round, domain, index, by_turns, resting)
  local queue, throttle = queue_key(round.spider, domain), get_throttle(domain, round.policy)
  local done = {granted = 0, moved = 0, parked = 0, failed = 0, passed = 0}
  local passed = index and {members = {}, runs = {}, first = 0}
  local size = by_turns and 1 or 3
  while true do
    local head = by_turns and next_in_turn(index, passed, resting.runs)
      or call('ZRANGE', queue, done.passed, done.passed + size - 1, 'WITHSCORES')
    for i = 1, #head, 2 do
      local action, at, run = consider(round, throttle, head[i], tonumber(head[i + 1]))
      if run and by_turns then
        resting.runs, resting.at = resting.runs or {}, math.min(resting.at or at, at)
        resting.runs[run], round.steps = true, round.steps - 1
        if round.steps <= 0 then return resting.at end
        break
      end
      if action == 'closed' then return at end
      done[action] = done[action] + 1
      if action ~= 'passed' then call('ZREM', queue, head[i]) end
      if index then end_turn(index, passed, head[i], head[i + 1], action) end
      if action == 'granted' or action == 'failed' then round.share = round.share - 1 end
      round.steps = round.steps - 1
      if done.failed >= FAIL_AT_ONCE or (done.failed > 0 and round.share <= 0) then
        return now + 2 * done.failed
      end
      if done.passed >= LOOK_PAST or done.parked >= PARK_AT_ONCE then return now + 250 end
      if round.steps <= 0 or round.share < 0 then return now end
    end
    if #head < 2 * size then return done.passed > 0 and now + 250 or nil end
    size = by_turns and 1 or 16
  end
end

-- Leases up to round.share requests. Returns when to look at the domain again, false to leave that
-- as it is, or nil if its queue is empty.
local function serve(round, domain)
  if is_banned(domain) then return NEVER + now end
  local index = get_index(round.spider, domain)
  if index and index.state.member then
    fill_index(index)
    round.steps = round.steps - 100
  end
  -- Until its index is full, a shared queue goes in order, and stays due so that it gets filled.
  local is_filling = index and index.state.member
  local resting = index and {}
  local at = serve_queue(round, domain, index, index and not is_filling, resting)
  if resting and resting.at and at ~= false then at = math.min(at or resting.at, resting.at) end
  return at and is_filling and math.min(at, now) or at
end
