-- Keeps the due set of an egress label alive, and fills a slice of it from the spider's own.
-- In:  spider, egress_label, lapse_ms; cursor, to go on filling
-- Out: cursor ('0' when there is no more to fill)
--@include due

local labels = key(EGRESS_LABELS, input.spider)
for _, label in ipairs(call('ZRANGEBYSCORE', labels, '-inf', now)) do
  call('UNLINK', due_key(input.spider, label))
  call('ZREM', labels, label)
end
local new = call('ZADD', labels, now + input.lapse_ms, input.egress_label) == 1
local cursor, entries = '0', {}
if new or input.cursor then
  cursor, entries = unpack(call('ZSCAN', due_key(input.spider), input.cursor or 0, 'COUNT', 500))
end
local due = due_key(input.spider, input.egress_label)
for i = 1, #entries, 2 do call('ZADD', due, 'NX', now, entries[i]) end
return reply({cursor = cursor})
