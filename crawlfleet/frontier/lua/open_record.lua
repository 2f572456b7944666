-- Opens a crawl for one record's seeds, and holds it open until close_record.lua.
-- In:  crawl, record, options, digest; max_pages and expires if given (0 clears them)
--      new_pass  a finished crawl starts a new run, with nothing seen
-- Out: run and options (a number), or nothing if the record was applied before
--@include crawls

local crawl = input.crawl
if was_applied(crawl, input.record) then return reply({}) end

local id = current_run(crawl)
local before = call('HMGET', key('run', id), 'ended', 'number', 'opens', 'finished', 'unfollowed',
                    'paused')
if before[1] then
  id = start_run(crawl, before[2] + (before[3] and 1 or 0))
  set_flag(id, 'unfollowed', before[1])
elseif input.new_pass and before[3] and before[4] and not before[5] then
  id = start_run(crawl, before[2] + 1)
  set_flag(id, 'paused', before[6] or nil)
end
set_flag(id, 'finished', nil)
set_open(id, true)
for _, flag in ipairs({'max_pages', 'expires'}) do
  if input[flag] then set_flag(id, flag, input[flag] > 0 and input[flag] or nil) end
end
update_quota(id)
call('HINCRBY', key('run', id), 'opens', 1)
call('ZADD', key('holds', id), '+inf', input.record.id)

local options = key('options', id)
local number = call('HGET', options, input.digest)
if not number then
  number = call('HLEN', options) / 2
  call('HSET', options, input.digest, number, number, input.options)
end
return reply({run = id, options = tonumber(number)})
