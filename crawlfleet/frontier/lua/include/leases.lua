-- A lease's life. Each step checks what the steps before it have left, so that repeating one, or
-- taking one after the lease was reclaimed, changes nothing.
--
-- A lease has:
--   id, at, spider, domain      `at` is when it was granted
--   member, score, run, origin  the request; absent if the lease is from borrow.lua
--   view                        what the crawler is told about the request
--   limit, counted              the name of its limit, and whether that needs the time of sending
--   HAS_PERMIT                  it counts against the domain's concurrency
--   unsent                      it has a place in the rate windows, and is not known to be sent
--   extra                       its permits of further limits (include/extra_limits.lua)
--   probe                       other requests to its origin wait for its result
--@include waiting limits outages failures

local leases = {}

local function get_lease(id)
  if leases[id] == nil then
    local packed = call('HGET', key('leases'), id)
    leases[id] = packed and cmsgpack.unpack(packed) or false
  end
  return leases[id]
end

local function keep_lease(lease)
  lease.changed = true
  leases[lease.id] = lease
end

writers[#writers + 1] = function()
  for id, lease in pairs(leases) do
    if lease and lease.changed then
      lease.changed = nil
      call('HSET', key('leases'), id, cmsgpack.pack(lease))
    end
  end
end

local function extend(id, ms)
  call('ZADD', key('deadlines'), now + ms, id)
end

local function put_back(run, lease, member, delay)
  count_queued(run, lease.domain, lease.score, 1, extra_of(member))
  if delay > 0 then
    park(lease.domain, lease.score, member, now + delay)
  else
    local spider = spider_for(run, member)
    enqueue(run, spider, lease.domain, {lease.score, member})
    make_due(spider, lease.domain, now)
  end
end

-- `ending` has `counter` ('crawled' or 'failed'), `skip` (a reason) or `again` (a delay, with a
-- new `member` if the request has changed); and may have `skips`, `notes`, `robots`, `hit`,
-- `retry` and `reclaimed`. `counter` with `again` is a visit that is to be repeated.
local function settle(lease, ending)
  release_permit(lease, ending)
  call('HDEL', key('leases'), lease.id)
  call('ZREM', key('deadlines'), lease.id)
  leases[lease.id] = false
  if not lease.member then return end

  update_origin(lease, ending)
  if ending.robots then
    local limit = get_limit(lease.limit)
    limit.delay, limit.changed = ending.robots.delay > 0 and ending.robots.delay or nil, true
    store_robots(lease.origin, ending.robots, math.max(now, limit.next or 0, limit.rest or 0))
  end
  if lease.probe then
    edit_origin(lease.origin, 'HDEL', 'probe', 'probed')
    make_due_for_all(lease.domain)
  end

  local run, request = get_run(lease.run), read_member(lease.member)
  count(run, IN_FLIGHT, -1)
  if ending.counter then count(run, ending.counter, 1) end
  if ending.items then count(run, 'items', ending.items) end
  if ending.skip then count_skip(run, ending.skip, 1, request.url) end
  for reason, n in pairs(ending.skips or {}) do count_skip(run, reason, n, request.url) end
  for _, name in ipairs(ending.notes or {}) do count_note(run, name, request.url) end
  if ending.retry then list_failure(run, lease, request.url, ending) end
  if ending.again and not run.ended then
    local reclaims = not ending.counter and request.reclaims + (ending.reclaimed and 1 or 0)
    put_back(run, lease, with_reclaims(ending.member or lease.member, reclaims), ending.again)
  else
    count(run, 'settled', 1)
    if ending.again and not ending.counter then count_skip(run, run.ended, 1, request.url) end
  end
end
