-- Runs the frontier's own limits against a modelled site, on a clock that it winds forward itself.
-- In:  policy, seconds, site (see simulation.py)
-- Out: hits [[ms, served]], and the final windows and reason
local site, start = input.site, now
local throttle = get_throttle('a.test', input.policy)
local hits, counted, in_flight = {}, {}, {}
math.randomseed(1)

-- For how many ms a hidden window still refuses.
local function refusing(t, most, ms)
  local oldest = counted[#counted - most + 1]
  if not oldest then return 0 end
  if not site.phase then return oldest + ms - t end
  local from = t - (t + site.phase * ms) % ms
  return oldest >= from and from + ms - t or 0
end

local function answer(t)
  local wait = 0
  for _, window in ipairs(site.windows) do
    wait = math.max(wait, refusing(t, window[1], window[2] * 1000))
  end
  local down = site.outage and t >= site.outage[1] * 1000 and t < site.outage[2] * 1000
  local served = wait <= 0 and not down and math.random() >= site.noise
  if served or site.counts_refused then counted[#counted + 1] = t end
  hits[#hits + 1] = {t, served}
  if not served then
    local asked = site.retry_after == true and math.ceil(wait / 1000) or site.retry_after
    return {overloaded = true, retry_after = asked and asked * 1000 or nil}, 5
  end
  local latency = 5 + math.random(10)
  if site.slower_from and t >= site.slower_from * 1000 then latency = latency + 200 end
  if site.capacity then
    site.busy = math.max(site.busy or 0, t) + 1000 / site.capacity
    latency = latency + math.ceil(site.busy - t)
  end
  return {served = true, latency = latency}, latency
end

while now < start + input.seconds * 1000 do
  local at = opens_at(throttle, 0) or math.huge
  if in_flight[1] and in_flight[1].ends <= math.max(at, now) then
    local lease = table.remove(in_flight, 1)
    now = math.max(now, lease.ends)
    release_permit(lease, lease.report)
  elseif at > now then
    now = math.ceil(at) + math.random(0, 4)
  else
    local lease = {id = #hits, at = now, spider = 'link', domain = throttle.domain}
    take_permit(throttle, lease, 0)
    resolve_unsent(lease, true)
    local report, latency = answer(now - start)
    lease.report, lease.ends = report, now + latency
    in_flight[#in_flight + 1] = lease
    table.sort(in_flight, function(a, b) return a.ends < b.ends end)
  end
end
local windows, reason = pace(throttle)
call('DEL', key('hits', throttle.name))
return cjson.encode({hits = hits, windows = windows, reason = reason})
