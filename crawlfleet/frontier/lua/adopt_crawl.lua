-- Gives a crawl the state that it has in another system. Unlike a seed, this never restarts a
-- crawl that has ended here, since a new run would take the same requests a second time.
-- In:  crawl, stopped, expires; options and lapse_ms, to open it for requests and hold it open
-- Out: run, and either options (a number) or over (why it takes no requests)
--@include opening

local id = current_run(input.crawl)
local ended, unfollowed = unpack(call('HMGET', key('run', id), 'ended', 'unfollowed'))
-- Seeds that came after the stop are taken, by the one run that follows the stopped one.
if input.stopped and not unfollowed then
  end_run(id, 'stopped')
elseif ended or (unfollowed and not input.stopped) then
  return reply({run = id, over = ended or unfollowed})
end

local over, options
if input.expires and input.expires <= now then
  over = 'expired'
elseif input.options then
  id = open_run(input.crawl)
  call('ZADD', key('holds', id), now + input.lapse_ms, 'import')
  options = store_options(id, input.options)
end
if input.expires then set_flag(id, 'expires', input.expires) end
return reply({run = id, over = over, options = options})
