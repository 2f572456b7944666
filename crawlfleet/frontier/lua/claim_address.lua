-- Takes a turn at a server address, whose hits are evenly spaced. A repeat only wastes a turn.
-- In:  address, gap (ms)
-- Out: wait (ms until the turn), or later (ms after which to ask again)

-- A turn is kept for a request that waits this long at most, since it holds a slot meanwhile.
local AHEAD, LATEST = 1000, 300000
local address_key = key('address', input.address)
local f = call('HMGET', address_key, 'next', 'recall')
local turn, recall = math.max(now, tonumber(f[1]) or 0), tonumber(f[2]) or 0
local result
if turn - now <= AHEAD + input.gap then
  result, turn = {wait = turn - now}, turn + input.gap
else
  -- Those turned away come back one by one, at the address's own rate.
  recall = math.min(math.max(recall + input.gap, turn), math.max(turn, now + LATEST))
  result = {later = recall - now}
end
call('HSET', address_key, 'next', turn, 'recall', recall)
call('PEXPIREAT', address_key, math.ceil(math.max(turn, recall)))
return reply(result)
