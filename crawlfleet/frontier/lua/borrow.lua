-- Leases one hit on a domain for a request that is in no queue: a redirect of robots.txt.
-- In:  id, spider, domain, policy, lease_ms
-- Out: granted, or wait (ms)
--@include leases

if not get_lease(input.id) then
  if is_banned(input.domain) then return reply({wait = 1000}) end
  local gate = get_gate(input.domain, input.policy)
  local delay = gate.limit.delay or 0
  local at = opens_at(gate, delay) or now + 50
  if at > now then
    gate.limit.reserved, gate.limit.changed = at + 100, true
    return reply({wait = at - now})
  end
  local lease = {id = input.id, at = now, spider = input.spider, domain = input.domain}
  gate.limit.reserved = nil
  take_slot(gate, lease, delay)
  keep_lease(lease)
end
extend(input.id, input.lease_ms)
return reply({granted = true})
