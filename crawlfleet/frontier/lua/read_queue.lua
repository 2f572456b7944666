-- Reads the head of a domain's queue, leaving out what ended runs have left there.
-- In:  spider, domain, count
-- Out: entries [{member, score}]
--@include members runs

local head = call('ZRANGE', queue_key(input.spider, input.domain), 0, input.count - 1, 'WITHSCORES')
local entries = {}
for i = 1, #head, 2 do
  local request = read_member(head[i])
  if request and not get_run(request.run).ended then
    entries[#entries + 1] = {member = head[i], score = tonumber(head[i + 1])}
  end
end
return reply({entries = entries})
