-- A run's list of the requests that the action `retry` fetches again, oldest first.
--
-- An entry has the request (member, priority), what it was counted as (counter, skips, notes), its
-- domain, and the name of its limit if that is another.
-- The run's hash in the same partition has:
--   failures_added, failures_removed  how many entries have entered the list, and left it
--   failures_bytes                    the size of those that are in it
--   failures_taken                    how many take_failures.lua has given out
--   retry, retry_at, retry_first, retry_stop  the latest retry (mark_failures.lua)
--@include members runs

-- Beside the first URL of each note, the latest is kept for when the first has been made good.
local function latest_example(note)
  return 'latest ' .. note
end

-- `ending.retry` is the room that the list has for this request: {most, most_bytes}.
local function list_failure(run, lease, url, ending)
  if run.ended then return end
  local run_key, list, skips = key('run', run.id), key('failures', run.id), {}
  for reason, n in pairs(ending.skips or {}) do skips[reason] = n end
  if ending.skip then skips[ending.skip] = (skips[ending.skip] or 0) + 1 end
  for _, note in ipairs(ending.notes or {}) do
    call('HSET', key('examples', run.id), latest_example(note), url)
  end
  local entry = cmsgpack.pack({
    lease.member, math.floor(-lease.score), ending.counter or false, skips, ending.notes or {},
    lease.domain, lease.limit ~= lease.domain and lease.limit or false,
  })
  local bytes = (call('HGET', run_key, 'failures_bytes') or 0) + #entry
  if bytes > ending.retry.most_bytes or call('LLEN', list) >= ending.retry.most then
    return count_note(run, 'failures_not_kept', url)
  end
  call('RPUSH', list, entry)
  call('HINCRBY', run_key, 'failures_bytes', #entry)
  call('HINCRBY', run_key, 'failures_added', 1)
end

local function read_failure(entry)
  local member, priority, counter, skips, notes, domain, limit = unpack(cmsgpack.unpack(entry))
  return {
    member = member, priority = priority, counter = counter, skips = skips, notes = notes,
    domain = domain, limit = limit or domain,
  }
end
