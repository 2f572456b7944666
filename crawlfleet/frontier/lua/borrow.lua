-- Leases one hit on a domain for a request that is in no queue, such as a redirect of robots.txt.
-- In:  id, spider, domain, policy, lease_ms
--      urgent  the hit checks whose fault a failure was, so the back-off does not delay it
-- Out: wait (ms), unless the lease is granted
--@include leases

if not get_lease(input.id) then
  if is_banned(input.domain) then return reply({wait = 1000}) end
  local throttle = get_throttle(input.domain, input.policy)
  local delay = throttle.limit.delay or 0
  local slow = throttle.limit.slow
  if input.urgent and not throttle.limit.tuning then throttle.limit.slow = nil end
  local at = opens_at(throttle, delay) or now + 50
  throttle.limit.slow = slow
  if at > now then
    throttle.limit.reserved, throttle.limit.changed = at + 100, true
    return reply({wait = at - now})
  end
  local lease = {id = input.id, at = now, spider = input.spider, domain = input.domain}
  throttle.limit.reserved = nil
  take_permit(throttle, lease, delay)
  keep_lease(lease)
end
extend(input.id, input.lease_ms)
return reply({})
