-- A crawler's one call: report on its leases, renew them, and lease more.
-- In:  reports  [{id, step = 'sent' | 'fetched' | 'settle', ...}] (include/leases.lua)
--      renew    [id]
--      want, spider, egress_label, policy, lease_ms, newest_first
--      suspect  the crawler may be given one suspect request (include/granting.lua)
--      call     unique to this call, and the same when it is repeated
-- Out: leases [{id, member, score, domain, view}], lost [id], wait (ms until more may be due)
--@include granting

for _, report in ipairs(input.reports) do
  local lease = get_lease(report.id)
  if lease and report.step == 'settle' then
    settle(lease, report)
  elseif lease and report.step == 'sent' then
    resolve_unsent(lease, true)
    keep_lease(lease)
  elseif lease and lease[HAS_PERMIT] then
    release_permit(lease, report)
    if lease.member then update_origin(lease, report) end
    keep_lease(lease)
  end
end

local lost = {}
for _, id in ipairs(input.renew) do
  if get_lease(id) then extend(id, input.lease_ms) else lost[#lost + 1] = id end
end

local round = {
  call = input.call, spider = input.spider, policy = input.policy, takes_suspect = input.suspect,
  number = 0, granted = {}, steps = 400,
}
local due, next_parked = due_key(input.spider, input.egress_label), unpark()

-- A call whose reply was lost gets the same leases again.
while input.want > 0 and get_lease(round.call .. #round.granted + 1) do
  round.granted[#round.granted + 1] = get_lease(round.call .. #round.granted + 1)
end

if input.want > 0 and #round.granted == 0 then
  -- Calls alternate between the domains that have been due longest, so that none starves, and
  -- those that became due last, whose connections and DNS answers can still be reused.
  local domains = input.newest_first
    and call('ZREVRANGEBYSCORE', due, now, '-inf', 'LIMIT', 0, input.want + 8)
    or call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, input.want + 8)
  for i, domain in ipairs(domains) do
    local room = input.want - #round.granted
    if room <= 0 or round.steps <= 0 then break end
    round.share = math.ceil(room / (#domains - i + 1))
    local at = serve(round, domain)
    if at then call('ZADD', due, at, domain) else unschedule(input.spider, domain) end
  end
end

local granted = {}
for i, lease in ipairs(round.granted) do
  extend(lease.id, input.lease_ms)
  granted[i] = {
    id = lease.id, member = lease.member, score = lease.score, domain = lease.domain,
    view = lease.view,
  }
end
local next_at = math.min(first_score(due) or NEVER, next_parked or NEVER)
return reply({leases = granted, lost = lost, wait = math.max(0, next_at - now)})
