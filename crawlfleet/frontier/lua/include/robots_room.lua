-- Bounds the bytes of the robots.txt files in a partition. A file that has to go counts as expired,
-- so it is fetched again before any further page of its origin.

-- A smaller file is not counted: it takes little more than the rest of what is kept of an origin.
local SMALL_ROBOTS = 1024
-- How long after its first page can go a file is taken to have been used.
local FIRST_USE = 2000
local ALL_FILES = ''

local function uncount_robots(name)
  local size = call('HGET', key('robots_sizes'), name)
  if not size then return end
  call('HINCRBY', key('robots_sizes'), ALL_FILES, -size)
  call('HDEL', key('robots_sizes'), name)
  call('ZREM', key('robots_order'), name)
end

-- Counts the origin's new file. Returns the origins whose files must go, which may include it.
local function make_robots_room(name, robots, from)
  uncount_robots(name)
  local sizes, order, size = key('robots_sizes'), key('robots_order'), #(robots.rules or '')
  if size <= SMALL_ROBOTS then return {} end
  call('HSET', sizes, name, size)
  call('HINCRBY', sizes, ALL_FILES, size)
  call('ZADD', order, from + robots.delay + FIRST_USE, name)
  local till = math.ceil(from + robots.delay + robots.keep)
  till = math.max(till, call('PEXPIRETIME', sizes))
  call('PEXPIREAT', sizes, till)
  call('PEXPIREAT', order, till)

  local evicted = {}
  while #evicted < 1000 and call('ZCARD', order) > 1
      and tonumber(call('HGET', sizes, ALL_FILES)) > robots.room do
    -- The oldest goes. If even that may be unused, the newest does, so that some origins get on.
    local position = first_score(order) <= now and 0 or -1
    evicted[#evicted + 1] = call('ZRANGE', order, position, position)[1]
    uncount_robots(evicted[#evicted])
  end
  return evicted
end
