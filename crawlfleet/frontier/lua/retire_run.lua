-- Detaches a run from its crawl once its retention has passed, so that no seed can reopen it.
-- In:  run, retention_ms
-- Out: retired
--@include crawls

local f = call('HMGET', key('run', input.run), 'crawl', 'closed')
if not f[1] then return reply({retired = true}) end
if not f[2] or f[2] + input.retention_ms > now then return reply({retired = false}) end
if call('HGET', key('crawl', f[1]), 'run') == input.run then call('UNLINK', key('crawl', f[1])) end
return reply({retired = true})
