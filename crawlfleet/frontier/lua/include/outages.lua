-- Counts an origin's failures, waits for one that is down, and gives up on it in the end.
-- include/origins.lua lists the fields.
--@include origins

-- Lua allows a script only 200 local names, so all the others end with the block below.
local update_origin
do

local LONGEST_WAIT, DEAD_WAIT = 10000, 30000
-- A shorter wait for an origin that never answered is not worth telling of.
local WORTH_TELLING = 10000
-- This many delivered pages earn back the whole time that an origin may be waited for.
local PAGES_TO_RECOVER = 200
local LONGEST_PATH = 300

-- Lists the origin as awaited until `till`, for `info` and the progress line.
local function list_awaited(lease, error, since, till)
  local awaited, why = key('awaited'), key('awaited_why')
  for _, stale in ipairs(call('ZRANGE', awaited, '-inf', now - FORGET, 'BYSCORE', 'LIMIT', 0, 8)) do
    unlist_awaited(stale)
  end
  call('ZADD', awaited, math.ceil(till), lease.origin)
  call('HSET', why, lease.origin, cjson.encode({
    domain = lease.domain, run = lease.run, since = since, cause = error.cause or error.message,
  }))
  local last = call('ZRANGE', awaited, -1, -1, 'WITHSCORES')[2]
  call('PEXPIREAT', awaited, last + DEAD_WAIT)
  call('PEXPIREAT', why, last + DEAD_WAIT)
end

local function mark_dead(name, error)
  local stored = cjson.encode({kind = error.kind, message = error.message})
  call('HSET', key('origin', name), 'dead', stored)
  unlist_awaited(name)
end

local function continues_failing(origin)
  return origin.since and now < origin.wait + FORGET
end

local function pause_after(since)
  return math.min(LONGEST_WAIT, math.max(500, now - since))
end

-- The origin is marked as dead once it has failed for `give_up` ms. With no `give_up`, it is not.
local function note_failure(lease, error, give_up)
  local name = lease.origin
  local origin = get_origin(name)
  local continues = continues_failing(origin)
  local fails, since = continues and origin.fails + 1 or 1, continues and origin.since or now
  local wait = pause_after(since)
  if give_up and (continues and origin.dead or fails > FAILING and now - since >= give_up) then
    wait = DEAD_WAIT
    mark_dead(name, error)
  elseif continues and origin.dead then
    wait = DEAD_WAIT
  else
    call('HDEL', key('origin', name), 'dead')
    if give_up and give_up > WORTH_TELLING and fails >= FAILING then
      list_awaited(lease, error, since, since + give_up)
    end
  end
  edit_origin(name, 'HSET', 'fails', fails, 'since', since, 'wait', now + wait)
end

-- A request to an origin that has answered before failed, and it is not yet known why.
local function note_doubt(name, good_url)
  local origin = get_origin(name)
  if origin.down then return end
  local continues = continues_failing(origin)
  -- A crawler that knows none of the origin's pages can only name robots.txt.
  if good_url == name .. '/robots.txt' then
    good_url = call('HGET', key('origin', name), 'good_page') or good_url
  end
  edit_origin(name, 'HSET', 'fails', continues and origin.fails + 1 or 1, 'good_url', good_url,
              'since', continues and origin.since or now, 'wait', math.max(now, origin.wait))
end

-- The origin is down. The time of all its recent outages counts against `report.outage`, so that
-- one that keeps coming back for a moment is given up too.
local function note_outage(lease, report)
  local name = lease.origin
  local origin = get_origin(name)
  local continues = origin.down and continues_failing(origin)
  local since, waited = continues and origin.outage or now, origin.waited or 0
  local till = since + report.outage - waited
  local wait = math.max(pause_after(since), report.retry_after or 0)
  if now >= till then
    wait = DEAD_WAIT
    mark_dead(name, report.error)
  else
    call('HDEL', key('origin', name), 'dead')
    list_awaited(lease, report.error, since, math.max(till, now + wait))
    -- The last try comes when the time is up, unless the site has asked for a longer rest.
    wait = math.max(math.min(wait, till - now), report.retry_after or 0)
  end
  edit_origin(name, 'HSET', 'down', 1, 'fails', math.max(origin.fails, FAILING), 'since', since,
              'wait', now + wait, 'good_url', report.good_url, 'outage', since,
              'outage_kept', now + wait, 'patience', report.outage)
end

local function note_answer(lease)
  local name = lease.origin
  local origin = get_origin(name)
  -- A slow reply from before the outage does not end it.
  if origin.fails == 0 or (origin.down and lease.at < origin.outage) then return end
  if origin.down then
    -- Any time after the next try was due passed with no request waiting.
    local waited = origin.waited + math.min(now, origin.wait + DEAD_WAIT) - origin.outage
    call('HSET', key('origin', name), 'waited', math.min(waited, origin.patience),
         'outage_kept', now + math.ceil(origin.patience))
  end
  clear_failures(name)
end

local function keep_good_page(lease)
  local path = string.match(read_member(lease.member).url, '^%a+://[^/]*(.*)$')
  if #path <= LONGEST_PATH and get_origin(lease.origin).expires > now then
    call('HSET', key('origin', lease.origin), 'good_page', lease.origin .. path)
  end
end

local function note_page(name)
  local origin = get_origin(name)
  if (origin.waited or 0) > 0 and not origin.down then
    origin.waited = math.max(0, origin.waited - origin.patience / PAGES_TO_RECOVER)
    call('HSET', key('origin', name), 'waited', origin.waited)
  end
end

-- Takes in what a report says of the lease's origin; see OriginNews in frontier/reports.py.
function update_origin(lease, report)
  if report.outage then
    note_outage(lease, report)
  elseif report.good_url then
    note_doubt(lease.origin, report.good_url)
  elseif report.error then
    local new = get_origin(lease.origin).expires == 0 and read_member(lease.member).needs_robots
    local give_up = new and report.give_up_new or report.give_up
    note_failure(lease, report.error, lease.view.mode == 'robots' and give_up or nil)
  elseif report.answered then
    note_answer(lease)
    if report.good_page then keep_good_page(lease) end
  end
  if report.counter == 'crawled' and lease.view.origin then note_page(lease.origin) end
end

end
