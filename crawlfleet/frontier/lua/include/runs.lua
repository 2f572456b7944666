-- A run's flags and counters in this partition.
--
-- Flags are decided in the home partition and copied to the others (copy_flags.lua).
-- `admitted` and `settled` only grow; waiting requests are admitted - settled - IN_FLIGHT.

local SAMPLES = 5
local runs = {}

local function ask_review(id)
  call('ZADD', key('check'), 'LT', now, id)
  notify('monitor')
end

-- A run that has been deleted reads as ended, so that what is left of it gets dropped.
local function get_run(id)
  local run = runs[id]
  if not run then
    local f = call('HMGET', key('run', id), 'spider', 'ended', 'finished', 'paused', 'quota',
                   'unfollowed', 'expires', 'max_pages', 'jar_version', 'rate')
    run = {
      id = id, spider = f[1], gone = not f[1], ended = f[2] or (not f[1] and 'stopped'),
      finished = f[3], paused = f[4], quota = f[5], unfollowed = f[6],
      expires = tonumber(f[7]), max_pages = tonumber(f[8]), has_jars = f[9], rate = f[10],
      counts = {}, levels = {}, skips = {}, samples = {}, notes = {}, examples = {},
    }
    runs[id] = run
  end
  return run
end

local function count(run, counter, n)
  run.counts[counter] = (run.counts[counter] or 0) + n
end

local function count_skip(run, reason, n, url)
  run.skips[reason] = (run.skips[reason] or 0) + n
  local urls = run.samples[reason] or {}
  run.samples[reason] = urls
  if url and #urls < SAMPLES then urls[#urls + 1] = url end
end

-- A note counts something that a crawl's summary tells of, and keeps its first URL.
local function count_note(run, name, url)
  run.notes[name], run.examples[name] = (run.notes[name] or 0) + 1, run.examples[name] or url
end

-- An ended run's backlog stays as it was: it lists the queues that are still to be swept.
local function count_waiting(run, domain, score, n)
  if run.ended then return end
  local levels = run.levels[domain] or {}
  run.levels[domain] = levels
  local level = string.format('%d', math.floor(0 - score))
  levels[level] = (levels[level] or 0) + n
end

local function write_backlog(id, domain, changes)
  local packed = call('HGET', key('levels', id), domain)
  local levels, total = packed and cmsgpack.unpack(packed) or {}, 0
  for level, n in pairs(changes) do
    n = n + (levels[level] or 0)
    levels[level] = n > 0 and n or nil
  end
  for _, n in pairs(levels) do total = total + n end
  if total > 0 then
    call('HSET', key('levels', id), domain, cmsgpack.pack(levels))
    call('ZADD', key('backlog', id), total, domain)
  else
    call('HDEL', key('levels', id), domain)
    call('ZREM', key('backlog', id), domain)
  end
end

local function write_skips(id, reason, n, urls)
  local before = call('HINCRBY', key('skips', id), reason, n) - n
  if before < SAMPLES and #urls > 0 then
    local kept = call('HGET', key('samples', id), reason)
    local added = table.concat(urls, ' ', 1, math.min(#urls, SAMPLES - before))
    call('HSET', key('samples', id), reason, kept and kept .. ' ' .. added or added)
  end
end

local function write_run(id, run)
  local totals = {}
  for counter, n in pairs(run.counts) do
    if n ~= 0 then totals[counter] = call('HINCRBY', key('run', id), counter, n) end
  end
  for domain, changes in pairs(run.levels) do write_backlog(id, domain, changes) end
  for reason, n in pairs(run.skips) do write_skips(id, reason, n, run.samples[reason]) end
  for name, n in pairs(run.notes) do
    if call('HINCRBY', key('notes', id), name, n) == n then
      call('HSET', key('examples', id), name, run.examples[name])
    end
  end
  if totals.settled and totals.settled == tonumber(call('HGET', key('run', id), 'admitted')) then
    ask_review(id)
  end
end

writers[#writers + 1] = function()
  for id, run in pairs(runs) do
    if not run.gone then write_run(id, run) end
  end
end

-- Counts all that waits as purged, at once; the members are swept later, in slices.
local function end_here(id, reason)
  local run_key = key('run', id)
  if call('HSETNX', run_key, 'ended', reason) == 0 then return end
  local f = call('HMGET', run_key, 'admitted', 'settled', IN_FLIGHT, 'spilled')
  local waiting = (f[1] or 0) - (f[2] or 0) - (f[3] or 0)
  call('HINCRBY', run_key, 'settled', waiting)
  call('HSET', run_key, 'purged', waiting + (f[4] or 0))
end
