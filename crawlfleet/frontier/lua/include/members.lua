-- Reads what scripts need of a queue member; frontier/requests.py describes the whole format.

local function read_member(member)
  local state, kind, run, url = string.match(member, '^([-%d])(%a)(%w+) %d+ %d+ (%S+)', 11)
  if not state then return nil end
  local scheme, authority = string.match(url, '^(%a+://)([^/]*)')
  return {
    member = member, run = run, url = url,
    fresh = state == '-', reclaims = tonumber(state) or 0,
    needs_robots = string.byte(kind) < 97,
    origin = scheme .. string.match(authority, '[^@]*$'),
  }
end

local function is_of_run(member, run)
  return string.sub(member, 13, 13 + #run) == run .. ' '
end

-- With no count, the request is as if it had never been leased.
local function with_reclaims(member, reclaims)
  local state = reclaims and math.min(reclaims, 9) or '-'
  return string.sub(member, 1, 10) .. state .. string.sub(member, 12)
end

-- Requests for a browser have queues and a due set of their own, under their spider's name with
-- this ending, so that other crawlers never look at them. It is also in frontier/requests.py.
local function spider_for(run, member)
  local renders = string.byte(member, -1) == 125
    and string.find(member, '^%S+ %S+ %S+ %S+ %S* %S* {"render":')
  return renders and run.spider .. '+render' or run.spider
end
