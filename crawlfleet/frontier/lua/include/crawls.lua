-- A crawl's state in its home partition.
--
-- Beside the fields of include/runs.lua, a run's hash in its home partition has:
--   crawl, ids, number  the crawl's key, its ids as JSON, and which of its runs this is
--   started, closed     when it began, and when it finished or ended
--   version, copied     the version of its flags, and the last that all partitions have
--   opens               a count that grows whenever work may have been added
--   spilled             how many of its requests are in the overflow
--   claimed, spent      how many tickets (claim_ticket.lua) are taken, and how many are used
--   uncounted           set until count_pages.lua has counted pages from before max_pages
--   reopened            set once it has been opened again after it had finished
--   lists_failures      absent if a release that kept no list of failures began the run
--@include runs

local EPOCH = 1767225600000

local function set_flag(id, flag, value)
  local run_key = key('run', id)
  if (call('HGET', run_key, flag) or nil) == (value and tostring(value) or nil) then return end
  if value then call('HSET', run_key, flag, value) else call('HDEL', run_key, flag) end
  call('HINCRBY', run_key, 'version', 1)
  ask_review(id)
end

local function set_open(id, open)
  local entry = call('HGET', key('run', id), 'crawl') .. ' ' .. id
  if open then
    call('ZADD', key('active'), 0, entry)
    call('HDEL', key('run', id), 'closed')
  else
    call('ZREM', key('active'), entry)
    call('HSET', key('run', id), 'closed', now)
  end
  call('ZADD', key('recent'), now, id)
  call('ZREMRANGEBYRANK', key('recent'), 0, -101)
end

local function base36(n)
  local text = ''
  repeat
    text = string.sub('0123456789abcdefghijklmnopqrstuvwxyz', n % 36 + 1, n % 36 + 1) .. text
    n = math.floor(n / 36)
  until n == 0
  return text
end

-- A run's id modulo the number of partitions is its home. It starts from the clock, so that a
-- Redis that lost its data does not reuse an id that a crawler still has in a cache.
local function start_run(crawl, number)
  local last = tonumber(call('HGET', key('counters'), 'last_run')) or 0
  local serial = math.max(last + 1, math.floor((now - EPOCH) / 1000))
  local id = base36(serial * crawl.partitions + crawl.home)
  call('HSET', key('counters'), 'last_run', serial)
  call('HSET', key('crawl', crawl.key), 'run', id)
  call('HSET', key('run', id), 'crawl', crawl.key, 'ids', crawl.ids, 'spider', crawl.spider,
       'number', number, 'started', now, 'closed', now, 'finished', 1, 'version', 1,
       'lists_failures', 1)
  return id
end

-- A crawl that is stopped or paused before its first seed gets an empty run to remember that.
local function current_run(crawl)
  return call('HGET', key('crawl', crawl.key), 'run') or start_run(crawl, 1)
end

-- Whether the crawl has had a seed, in this run or in one before it.
local function was_fed(id)
  local opens, number = unpack(call('HMGET', key('run', id), 'opens', 'number'))
  return opens ~= false or number ~= '1'
end

-- A source's records are applied in order, so one at or below the highest applied offset is a
-- redelivery, unless its timestamp is newer: then the topic was deleted and created again.
local function read_mark(crawl, record)
  local mark = call('HGET', key('crawl', crawl.key), 'at/' .. record.source)
  if mark then return cmsgpack.unpack(mark) end
end

-- A hold keeps a run from finishing while a record, a file or an import may still add seeds to it.
local function hold_name(record)
  return record.hold == '' and record.id or record.hold
end

local function hold_open(id, record, lapse_ms)
  call('ZADD', key('holds', id), record.hold == '' and '+inf' or now + lapse_ms, hold_name(record))
end

local function was_applied(crawl, record)
  local offset, timestamp = read_mark(crawl, record)
  return offset and record.offset <= offset and record.timestamp <= timestamp
end

local function mark_applied(crawl, record)
  local _, timestamp = read_mark(crawl, record)
  call('HSET', key('crawl', crawl.key), 'at/' .. record.source,
       cmsgpack.pack(record.offset, math.max(timestamp or -1, record.timestamp)))
end

local function update_quota(id)
  local f = call('HMGET', key('run', id), 'max_pages', 'claimed', 'spent')
  local cap, quota = tonumber(f[1]), nil
  if cap and (tonumber(f[2]) or 0) >= cap then
    quota = (tonumber(f[3]) or 0) >= cap and 'spent' or 'claimed'
  end
  set_flag(id, 'quota', quota)
end

-- Returns false if the run had already ended.
local function end_run(id, reason)
  if call('HEXISTS', key('run', id), 'ended') == 1 then return false end
  end_here(id, reason)
  call('HINCRBY', key('run', id), 'version', 1)
  set_open(id, false)
  ask_review(id)
  return true
end
