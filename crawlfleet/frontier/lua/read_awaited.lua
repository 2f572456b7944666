-- Lists origins that are down and waited for, the one to be given up first at the top.
-- In:  limit, and run to list only those that this run has requests for
-- Out: awaited [{origin, cause, since, till}]
--      renders  the run has queued requests for a browser, and its spider has some now

local LOOK_AT = 1000
local awaited = {}
local entries = call('ZRANGE', key('awaited'), now - 30000, '+inf', 'BYSCORE', 'LIMIT', 0, LOOK_AT,
                     'WITHSCORES')
for i = 1, #entries, 2 do
  local why = cjson.decode(call('HGET', key('awaited_why'), entries[i]))
  if not input.run or why.run == input.run
      or call('ZSCORE', key('backlog', input.run), why.domain) then
    awaited[#awaited + 1] = {
      origin = entries[i], cause = why.cause, since = why.since, till = tonumber(entries[i + 1]),
    }
    if #awaited == input.limit then break end
  end
end
local run = input.run and call('HMGET', key('run', input.run), 'spider', 'renders') or {}
local renders = run[2] and call('SISMEMBER', key('spiders'), run[1] .. '+render') == 1
return reply({awaited = awaited, renders = renders or false})
