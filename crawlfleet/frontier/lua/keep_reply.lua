-- Keeps a copy of a reply, if a REST service waits for its uuid.
-- In:  uuid, question (a digest), reply (JSON), keep, keep_ms

if call('EXISTS', key('asked', input.uuid)) == 1 then
  local replies = key('replies', input.uuid)
  call('RPUSH', replies, string.format('%d %s ', now, input.question) .. input.reply)
  call('LTRIM', replies, -input.keep, -1)
  call('PEXPIRE', replies, input.keep_ms)
end
return reply({})
