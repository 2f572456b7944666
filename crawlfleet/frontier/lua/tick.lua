-- The Redis monitor's upkeep of one partition: reclaims overdue leases and unparks requests.
-- In:  lease_ms; everything (no crawler is alive: take back every lease, and blame no request)
-- Out: reclaimed, more (call again at once)
--@include leases

local SLICE = 200
-- Longer than the second between ticks, and shorter than what is left of a lease at its renewal.
local outage = math.max(2000, math.min(4000, input.lease_ms / 2))
local counters = call('HMGET', key('counters'), 'ticked', 'grace')
local grace = tonumber(counters[2]) or 0
-- If no tick came for a while, Redis may have been away, so crawlers get one lease period to renew.
if counters[1] and now - counters[1] > outage then grace = now + input.lease_ms end
call('HSET', key('counters'), 'ticked', now, 'grace', grace)

local overdue = {}
if input.everything or now >= grace then
  local before = input.everything and '+inf' or now
  overdue = call('ZRANGEBYSCORE', key('deadlines'), '-inf', before, 'LIMIT', 0, SLICE)
end
for _, id in ipairs(overdue) do
  local lease = get_lease(id)
  -- A lease in MODE_FAIL has no limit and is never fetched, so it cannot have caused the crash.
  local suspect = not input.everything and lease.limit ~= nil
  settle(lease, {again = 0, hit = true, reclaimed = suspect})
end

local next_parked = unpark()
return reply({reclaimed = #overdue, more = #overdue == SLICE or (next_parked or NEVER) <= now})
