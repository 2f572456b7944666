-- Takes a turn at a server address, whose hits are evenly spaced. A repeat only wastes a turn.
-- In:  address, gap (ms)
-- Out: taken, and wait (ms until the turn, or until it is worth asking again)

-- A turn is kept for a request that waits this long at most, since it has a permit meanwhile.
local AHEAD, LATEST = 1000, 300000
local address_key = key('address', input.address)
local f = call('HMGET', address_key, 'next', 'recall')
local turn, recall = math.max(now, tonumber(f[1]) or 0), tonumber(f[2]) or 0
local wait = turn - now
local taken = wait <= AHEAD + input.gap
if taken then
  turn = turn + input.gap
else
  -- Requests that get no turn are told to return one by one, at the address's own rate.
  recall = math.min(math.max(recall + input.gap, turn), math.max(turn, now + LATEST))
  wait = recall - now
end
call('HSET', address_key, 'next', turn, 'recall', recall)
call('PEXPIREAT', address_key, math.ceil(math.max(turn, recall)))
return reply({taken = taken, wait = wait})
