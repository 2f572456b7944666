-- Spiders that share a domain's limit take turns at it.
--
--   limit.spider   the last to take a hit
--   limit.line     those that want one, next first; absent while there is only one
--   limit.offered  since when the first in line could have taken one
--@include due

-- The first in line is passed over if none of its crawlers comes within this time.
local GRACE = 50

local function place_in(line, spider)
  for place, waiting in ipairs(line) do
    if waiting == spider then return place end
  end
end

-- When the spider may have a hit that the limit allows from `at`.
local function turn_at(throttle, spider, at)
  local limit = throttle.limit
  if not limit.line and (limit.spider or spider) == spider then return at end
  local line = limit.line or {limit.spider}
  if not place_in(line, spider) then
    table.insert(line, line[#line] == limit.spider and #line or #line + 1, spider)
  end
  limit.line, limit.changed = line, true
  if at > now then return at end
  if line[1] ~= spider and now >= (limit.offered or now) + GRACE then
    table.remove(line, 1)
    limit.offered = nil
  end
  if line[1] == spider then return at end
  limit.offered = limit.offered or now
  make_due(line[1], throttle.domain, now)
  return limit.offered + GRACE
end

local function pass_turn(limit, spider)
  local line = limit.line
  limit.spider, limit.offered = spider, nil
  if line and line[1] == spider then table.insert(line, table.remove(line, 1)) end
  if line and #line == 1 then limit.line = nil end
end
