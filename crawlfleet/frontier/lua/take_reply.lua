-- Removes the oldest kept reply with a uuid, or the oldest to one question since a time.
-- In:  uuid; question and since
-- Out: reply (JSON), if there is one

local replies = key('replies', input.uuid)
for _, entry in ipairs(call('LRANGE', replies, 0, -1)) do
  local time, question, start = string.match(entry, '^(%d+) (%x+) ()')
  if not input.question or (question == input.question and tonumber(time) >= input.since) then
    call('LREM', replies, 1, entry)
    return reply({reply = string.sub(entry, start)})
  end
end
return reply({})
