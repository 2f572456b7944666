-- Moves waiting requests between three places: their queue; the parked set, where they wait for
-- a time; and their run's SET_ASIDE set, where they wait for its flags to change.
--@include members runs queues

-- Under MAX_QUEUED a request counts once for each of these many bytes that it begins. What it
-- counts beyond one is its *extra*.
local REQUEST_BYTES = 256
-- The field of cf/extra/<run> that has the sum.
local ALL_DOMAINS = ''
local queued_change = 0

writers[#writers + 1] = function()
  if queued_change ~= 0 then call('HINCRBY', key('counters'), 'queued', queued_change) end
end

local function extra_of(member)
  return math.floor((#member - 1) / REQUEST_BYTES)
end

-- Never below zero, since the first release did not count the extra of what it queued.
local function add_extra(hash, field, extra)
  if call('HINCRBY', hash, field, extra) <= 0 then call('HDEL', hash, field) end
end

-- Requests start (n > 0) or stop (n < 0) waiting in Redis. `extra` is of them all.
local function count_queued(run, domain, score, n, extra)
  queued_change = queued_change + n
  count_waiting(run, domain, score, n)
  if extra == 0 then return end
  add_extra(key('counters'), 'extra', extra)
  if run.ended then return end
  add_extra(key('extra', run.id), domain, extra)
  add_extra(key('extra', run.id), ALL_DOMAINS, extra)
end

local function park(domain, score, member, till)
  call('ZADD', key('parked'), till, domain .. ' ' .. score .. ' ' .. member)
end

-- What its run's flags mean for a request: nil if it may be fetched, 'set_aside' or 'drop'.
local function action_for(run, request)
  if run.ended or (run.quota == 'spent' and request.fresh) then return 'drop' end
  if run.paused or (run.quota and request.fresh) or (run.expires and run.expires <= now) then
    return 'set_aside'
  end
end

local function set_aside(run, domain, score, member)
  call('ZADD', key(SET_ASIDE, run.id), score, domain .. ' ' .. member)
end

-- An ended run's requests were counted when it ended.
local function drop(run, domain, score, request)
  count_queued(run, domain, score, -1, -extra_of(request.member))
  if not run.ended then
    count(run, 'settled', 1)
    count_skip(run, 'max_pages', 1, request.url)
  end
end

local function restore(domain, score, member)
  local request = read_member(member)
  local run = get_run(request.run)
  if action_for(run, request) == 'drop' then
    drop(run, domain, score, request)
  else
    enqueue(run, spider_for(run, member), domain, {score, member})
  end
end

-- Returns when the next parked request is due, or nil.
local function unpark()
  local next_at = first_score(key('parked'))
  if not next_at or next_at > now then return next_at end
  local entries = call('ZRANGEBYSCORE', key('parked'), '-inf', now, 'LIMIT', 0, 200)
  for _, entry in ipairs(entries) do restore(string.match(entry, '^(%S+) (%S+) (.*)$')) end
  call('ZREMRANGEBYRANK', key('parked'), 0, #entries - 1)
  return first_score(key('parked'))
end
