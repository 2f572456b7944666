-- Chooses the due domains that one call of exchange.lua leases from. `round` is that call's state.
--@include granting

-- Shares the leases between the domains, until the call has `most`. Returns whether one of them is
-- still due.
local function serve_each(round, domains, most)
  local still_due = false
  for i, domain in ipairs(domains) do
    local left = most - #round.granted
    if left <= 0 or round.steps <= 0 then return true end
    round.share = math.ceil(left / (#domains - i + 1))
    local at = serve(round, domain)
    if at then call('ZADD', round.due, at, domain) end
    if at == nil then close_queue(round.spider, domain) end
    still_due = still_due or (at and at >= 0 and at <= now)
  end
  return still_due
end

local function serve_deferred(round, highest_score, most)
  local left = most - #round.granted
  if not round.has_deferred or left <= 0 then return end
  round.serves_deferred = true
  serve_each(round, call('ZRANGEBYSCORE', round.due, '-inf', highest_score, 'LIMIT', 0, left), most)
  round.serves_deferred = false
end

local function lease_due(round, want, newest_first)
  local room = round.room
  round.has_deferred = (first_score(round.due) or 0) < 0
  serve_deferred(round, now - NEVER, math.min(room.slow, room.new))
  -- Some calls take the domains that have been due longest, so that none starves, and the others
  -- those that became due last, whose connections and DNS answers can still be reused.
  local domains = newest_first
    and call('ZREVRANGEBYSCORE', round.due, now, 0, 'LIMIT', 0, want + 8)
    or call('ZRANGEBYSCORE', round.due, 0, now, 'LIMIT', 0, want + 8)
  local others_wait = serve_each(round, domains, want) or #domains == want + 8
  if round.held_back then
    serve_each(round, room.quick, want)
  elseif not others_wait then
    serve_deferred(round, '(0', room.spare)
  end
end

-- When a further call may get more, if the crawler frees no slot meanwhile.
local function next_due(round, want)
  local first, room, granted = first_score(round.due) or NEVER, round.room, #round.granted
  local is_stuck = round.held_back and granted == 0
  if granted >= want or (first >= 0 and not is_stuck) then return first end
  if first < 0 and granted < room.spare then return now end
  round.held_back = true
  local from = is_stuck and now + 1 or 0
  local next_one = call('ZRANGEBYSCORE', round.due, from, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
  local at = tonumber(next_one[2]) or NEVER
  if first < 0 and room.slow > 0 and granted < room.new then at = math.min(at, first + NEVER) end
  return at
end
