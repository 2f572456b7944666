-- Shares a crawler's slots between domains that answer quickly and those that do not.
--
-- A domain is 'slow' if its last fetch was, or if it has a request in flight and no recent answer.
-- Otherwise it is 'quick' once a page has come quickly, and until then 'new'.
--
-- Slow domains may always have half of the slots. Beyond that they get what no other domain wants,
-- less a few that stay free. Meanwhile they are *deferred*: their score in the due set is negative.
-- New domains leave a few slots to the quick ones that have work, since they may turn out slow.
-- Unless others like them have just been quick, they leave the last to a crawl that has few.
--
--   limit.took      how long the last fetch took, if it was slow
--   limit.answered  when a page last came quickly
--   limit.deferred  the domain may be deferred
--@include limits runs

-- SLOW is also in crawler/slots.py.
local SLOW, RECENT = 2000, 1000
-- A slow fetch does not count if it ends this soon after a quick one.
local FORGIVEN = 10000
-- Slots are not kept for a quick domain that is not due within this time.
local SOON = 10000

-- Call before the lease's permit is released.
local function note_speed(lease, report, due)
  if not (lease[HAS_PERMIT] and lease.view) then return end
  local limit, took = get_limit(lease.limit), now - lease.at
  if took >= SLOW then
    if now - (limit.answered or 0) > FORGIVEN then limit.took = took end
  elseif report.hit and lease.view.mode == 'page' then
    -- Only a page counts, since robots.txt is often a plain file on a site that is slow.
    limit.took, limit.answered = nil, now
    if limit.deferred then call('ZADD', due, 'XX', now, lease.domain) end
    limit.deferred = nil
  end
end

local function speed_of(limit)
  if limit.took or (limit[IN_FLIGHT] > 0 and now - (limit.answered or 0) > RECENT) then
    return 'slow'
  end
  return limit.answered and 'quick' or 'new'
end

-- What one call may lease, given the crawler's `slots`:
--   new, spare  new domains, and slow ones beyond their half, get leases until the call has so many
--   first       likewise for a new domain of a crawl that has few slots
--   slow        what is left of that half
--   quick       the crawler's quick domains that are due
--   idle        those of them that need no slot
local function room_in(slots, want, due)
  local room = {new = want, spare = want, slow = 0, quick = {}, idle = {}}
  if not slots then return room end
  local busy = slots.quick_elsewhere
  if #slots.quick_domains > 0 then
    for i, score in ipairs(call('ZMSCORE', due, unpack(slots.quick_domains))) do
      local at, domain = tonumber(score) or -1, slots.quick_domains[i]
      if at < 0 or at > now + SOON then room.idle[#room.idle + 1] = domain else busy = busy + 1 end
      if at >= 0 and at <= now then room.quick[#room.quick + 1] = domain end
    end
  end
  local capacity = slots.capacity
  local for_quick = math.min(busy, math.ceil(capacity / 32), math.floor(capacity / 4))
  local for_others = math.floor(capacity / 64) + math.min(2 * busy, math.floor(capacity / 8))
  local open = slots.free - math.max(0, for_quick - slots.quick)
  room.first = math.min(want, open)
  room.new = math.min(want, open - (slots.new_are_quick and 0 or math.floor(capacity / 128)))
  room.spare = math.min(want, slots.free - math.max(for_quick, for_others))
  room.slow = math.ceil(capacity / 2) - slots.slow
  room.is_shared, room.large_runs = true, slots.large_runs
  return room
end

local function has_few_slots(room, run)
  for _, id in ipairs(room.large_runs) do
    if id == run.id then return false end
  end
  -- This call's own leases are not yet among the crawler's.
  return (run.counts[IN_FLIGHT] or 0) <= 0
end

-- Returns the domain's speed if it may have a slot. Otherwise returns nil and its score in the due
-- set, or false to leave that as it is.
local function claim_share(round, limit, run)
  local room = round.room
  if not room.is_shared then return 'new' end
  local speed = round.serves_deferred and 'slow' or speed_of(limit)
  local fits = speed == 'quick' or #round.granted < room.new
  if speed == 'slow' then
    -- One that has yet to answer may be among many such, which do not yet count against the half.
    if not (round.serves_deferred or (fits and limit.took and room.slow > 0)) then
      limit.deferred, limit.changed, round.has_deferred = true, true, true
      -- The slower it is, the further back it goes.
      return nil, now + (limit.took or SLOW) - NEVER
    end
    room.slow = room.slow - 1
  elseif not (fits or (#round.granted < room.first and has_few_slots(room, run))) then
    round.held_back = true
    return nil, false
  end
  return speed
end
