-- Stores cookies in one of a run's jars, and reads that jar. A repeat changes only its version.
-- In:  run, jar (a site, or a site and a label), most_cookies, most_bytes (both per jar),
--      most_run_bytes (of all the run's jars in this partition)
--      changes  [[identity, cookie]], both as text
-- Out: cookies (the jar as JSON, in the form of `changes`, oldest first), version (0 for no jar)

-- A full jar keeps its first cookies, which usually include the session, and drops the next oldest.
local KEPT_FIRST = 50
local jars, versions = key('jars', input.run), key('jar_versions', input.run)
local run_key = key('run', input.run)

local function size_of(entry)
  return #entry[1] + #entry[2]
end

local function with_changes(cookies)
  local places, bytes = {}, 0
  for place, entry in ipairs(cookies) do places[entry[1]] = place end
  for _, change in ipairs(input.changes) do
    places[change[1]] = places[change[1]] or #cookies + 1
    cookies[places[change[1]]] = change
  end
  for _, entry in ipairs(cookies) do bytes = bytes + size_of(entry) end
  while #cookies > input.most_cookies or bytes > input.most_bytes do
    local place = math.min(KEPT_FIRST, math.floor(#cookies / 2)) + 1
    bytes = bytes - size_of(table.remove(cookies, place))
  end
  return cookies
end

-- The jars that have not changed for the longest time go first.
local function make_room(bytes)
  while bytes > input.most_run_bytes and call('ZCARD', versions) > 1 do
    local oldest = call('ZPOPMIN', versions)[1]
    bytes = call('HINCRBY', run_key, 'jar_bytes', -call('HSTRLEN', jars, oldest))
    call('HDEL', jars, oldest)
  end
end

local stored = call('HGET', jars, input.jar)
if #input.changes > 0 and call('EXISTS', run_key) == 1 then
  local bytes_before = stored and #stored or 0
  stored = cjson.encode(with_changes(stored and cjson.decode(stored) or {}))
  call('HSET', jars, input.jar, stored)
  call('ZADD', versions, call('HINCRBY', run_key, 'jar_version', 1), input.jar)
  make_room(call('HINCRBY', run_key, 'jar_bytes', #stored - bytes_before))
end
return reply({
  cookies = stored or '[]', version = tonumber(call('ZSCORE', versions, input.jar)) or 0,
})
