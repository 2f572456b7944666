-- Changes some of the cookies that a run has for one site, and reads them all.
-- In:  run, jar, changes {identity: cookie, or false to delete it}
-- Out: cookies {identity: cookie}

local MOST = 200
local jars = key('cookies', input.run)
local stored = call('HGET', jars, input.jar)
local cookies, size = stored and cjson.decode(stored) or {}, 0
if next(input.changes) and call('EXISTS', key('run', input.run)) == 1 then
  for _ in pairs(cookies) do size = size + 1 end
  for identity, cookie in pairs(input.changes) do
    if cookies[identity] or size < MOST then
      if cookie and not cookies[identity] then size = size + 1 end
      cookies[identity] = cookie or nil
    end
  end
  call('HSET', jars, input.jar, cjson.encode(cookies))
end
return reply({cookies = cookies})
