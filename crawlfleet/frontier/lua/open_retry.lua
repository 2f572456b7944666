-- Opens a crawl for a retry of its failures, and holds it open until close_record.lua.
-- In:  crawl, record, lapse_ms
--      any_listed  some partition has listed a failure of the crawl's current run
-- Out: opened {run, capped (it has max_pages), paused}, or refusal: 'unknown', 'stopped',
--      'expired' or 'no_list'; neither if the record was applied before
--@include opening

if was_applied(input.crawl, input.record) then return reply({}) end

local id = call('HGET', key('crawl', input.crawl.key), 'run')
if not id or not was_fed(id) then return reply({refusal = 'unknown'}) end
local run = get_run(id)
if run.ended then return reply({refusal = run.ended}) end
if not input.any_listed and call('HEXISTS', key('run', id), 'lists_failures') == 0 then
  return reply({refusal = 'no_list'})
end

open_run(input.crawl)
hold_open(id, input.record, input.lapse_ms)
-- A login that has failed gets one more try, or else all that needs it would fail again.
local logins = key('logins', id)
for login, packed in pairs(as_table(call('HGETALL', logins))) do
  local state = cmsgpack.unpack(packed)
  if state.status == 'failed' then
    call('HSET', logins, login, cmsgpack.pack({status = 'out', generation = state.generation}))
  end
end
return reply({opened = {run = id, capped = run.max_pages ~= nil, paused = run.paused ~= false}})
