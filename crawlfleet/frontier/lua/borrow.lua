-- Leases one hit on a domain for a request that is in no queue, such as a media pipeline's.
-- In:  id, spider, domain, policy, lease_ms; slot (Scrapy's download slot); run, if known
--      urgent  the hit checks whose fault a failure was, so the back-off does not delay it
-- Out: wait (ms), unless the lease is granted; banned, if that is why
--@include leases extra_limits

-- Returns how long to wait, during which the queues yield to this request.
local function reserve(limit, at)
  if at <= now then return 0 end
  limit.reserved, limit.changed = at + 100, true
  return at - now
end

if not get_lease(input.id) then
  if is_banned(input.domain) then return reply({wait = 1000, banned = true}) end
  local policy, run = input.policy, input.run and get_run(input.run)
  local extras = extra_limits.throttles(policy, input.spider, input.domain, run, input.slot)
  for _, extra in ipairs(extras) do
    local wait = reserve(extra.limit, extra_limits.opens_at(extra) or now + 50)
    if wait > 0 then return reply({wait = wait}) end
  end
  local throttle = get_throttle(input.domain, policy)
  local delay = throttle.limit.delay or 0
  local slow = throttle.limit.slow
  if input.urgent and not throttle.limit.tuning then throttle.limit.slow = nil end
  local wait = reserve(throttle.limit, opens_at(throttle, delay) or now + 50)
  throttle.limit.slow = slow
  if wait > 0 then return reply({wait = wait}) end

  local lease = {id = input.id, at = now, spider = input.spider, domain = input.domain}
  throttle.limit.reserved = nil
  take_permit(throttle, lease, delay)
  for _, extra in ipairs(extras) do extra.limit.reserved = nil end
  extra_limits.take_permits(extras, lease)
  keep_lease(lease)
end
extend(input.id, input.lease_ms)
return reply({})
