-- Keeps the due set of an egress label alive, and fills a slice of it from the spider's own.
-- In:  spider, lane, lapse_ms; cursor, to go on filling
-- Out: cursor ('0' when there is no more to fill)
--@include due

local lanes = key('lanes', input.spider)
for _, lane in ipairs(call('ZRANGEBYSCORE', lanes, '-inf', now)) do
  call('UNLINK', due_key(input.spider, lane))
  call('ZREM', lanes, lane)
end
local new = call('ZADD', lanes, now + input.lapse_ms, input.lane) == 1
local cursor, entries = '0', {}
if new or input.cursor then
  cursor, entries = unpack(call('ZSCAN', due_key(input.spider), input.cursor or 0, 'COUNT', 500))
end
for i = 1, #entries, 2 do call('ZADD', due_key(input.spider, input.lane), 'NX', now, entries[i]) end
return reply({cursor = cursor})
