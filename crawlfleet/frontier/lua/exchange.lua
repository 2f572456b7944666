-- A crawler's one call: report on its leases, renew them, and lease more.
-- In:  reports  [{id, step = 'sent' | 'fetched' | 'checked' | 'settle', ...}] (include/leases.lua)
--      renew    [id]
--      want, spider, egress_label, policy, lease_ms, newest_first
--      suspect  the crawler may be given one suspect request (include/granting.lua)
--      slots    what its slots are spent on (include/slow_hosts.lua)
--      call     unique to this call, and the same when it is repeated
-- Out: leases [{id, member, score, domain, view}], lost [id], wait (ms until more may be due),
--      held_back (more is due once the crawler frees a slot),
--      idle (those of its quick domains that need no slot)
--@include choosing

local due = due_key(input.spider, input.egress_label)
for _, report in ipairs(input.reports) do
  local lease = get_lease(report.id)
  if lease and report.step ~= 'sent' then note_speed(lease, report, due) end
  if lease and report.step == 'settle' then
    settle(lease, report)
  elseif lease and report.step == 'sent' then
    resolve_unsent(lease, true)
    keep_lease(lease)
  elseif lease and report.step == 'checked' then
    update_origin(lease, report)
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

local next_parked = unpark()
local round = {
  call = input.call, spider = input.spider, policy = input.policy, takes_suspect = input.suspect,
  number = 0, granted = {}, steps = 400, due = due, room = room_in(input.slots, input.want, due),
}

-- A call whose reply was lost gets the same leases again.
while input.want > 0 and get_lease(round.call .. #round.granted + 1) do
  round.granted[#round.granted + 1] = get_lease(round.call .. #round.granted + 1)
end

if input.want > 0 and #round.granted == 0 then lease_due(round, input.want, input.newest_first) end

local granted = {}
for i, lease in ipairs(round.granted) do
  extend(lease.id, input.lease_ms)
  granted[i] = {
    id = lease.id, member = lease.member, score = lease.score, domain = lease.domain,
    view = lease.view,
  }
end
local next_at = math.min(next_due(round, input.want), next_parked or NEVER)
return reply({
  leases = granted, lost = lost, wait = math.max(0, next_at - now),
  held_back = round.held_back or false, idle = round.room.idle,
})
