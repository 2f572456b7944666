-- Adds to and removes from a domain's queue, and keeps an index of one that several runs share.
--
-- The index lets include/crawl_turns.lua find each run's next request. It is begun when a second
-- run joins the queue, filled in slices, and deleted when the queue is empty. It consists of:
--   places  per run: "<sequence> <depth>" of each member, with the member's score
--   turns   "<rank> <run>" for each run's first member, in lexical order; some may be out of date
--   state   `last`, the turn last taken; and while it is being filled, `score` and `member`, the
--           last that has been indexed
--@include members due

-- LEVEL_STEP is also in crawler/job.py.
local LEVEL_STEP, INDEX_AT_ONCE = 10, 500
local indexes, any_shared = {}, nil

local function new_index(spider, domain, state)
  local name = spider .. ':' .. domain
  indexes[name] = {
    name = name, queue = queue_key(spider, domain), turns = key('turns', name), state = state,
  }
  return indexes[name]
end

-- Returns nil for a queue that is not shared.
local function get_index(spider, domain)
  if any_shared == nil then any_shared = call('EXISTS', key('shared')) == 1 end
  if not any_shared then return nil end
  local name = spider .. ':' .. domain
  if indexes[name] then return indexes[name] end
  local packed = call('HGET', key('shared'), name)
  return packed and new_index(spider, domain, cmsgpack.unpack(packed)) or nil
end

writers[#writers + 1] = function()
  for name, index in pairs(indexes) do
    if index.changed then call('HSET', key('shared'), name, cmsgpack.pack(index.state)) end
  end
end

-- How many members sort before the text. Redis can say that only of a member.
local function count_before(queue, score, text)
  call('ZADD', queue, score, text)
  local position = call('ZRANK', queue, text)
  call('ZREM', queue, text)
  return position
end

-- Returns the member with that score and sequence number, or nil.
local function find_member(queue, score, sequence)
  local position = count_before(queue, score, sequence)
  local member = call('ZRANGE', queue, position, position)[1]
  return member and string.sub(member, 1, 10) == sequence and member or nil
end

-- Returns nil for a member that crawlfleet did not write.
local function run_and_place(member)
  local kind, run, depth = string.match(member, '^[-%d](%a)(%w+) %d+ (%d+) ', 11)
  -- A sitemap's depth is how far it is nested, which does not lower its priority.
  if kind == 'm' or kind == 'M' then depth = 0 end
  return run, run and string.sub(member, 1, 10) .. ' ' .. depth
end

local function places_key(index, run)
  return key('places', index.name .. '/' .. run)
end

-- The rank is 00 to 99 for a request whose seed had the priority 100 to 1.
local function turn_of(run, place, score)
  local of_seed = math.floor(0 - score) + LEVEL_STEP * string.sub(place, 12)
  return string.format('%02d %s', 100 - math.max(1, math.min(100, of_seed)), run)
end

local function add_to_index(index, score, member)
  local run, place = run_and_place(member)
  if not run then return end
  call('ZADD', places_key(index, run), score, place)
  call('ZADD', index.turns, 0, turn_of(run, place, score))
end

-- Replaces a turn with the one for its run's first member.
local function update_turn(index, run, turn)
  local first = call('ZRANGE', places_key(index, run), 0, 0, 'WITHSCORES')
  local current = first[1] and turn_of(run, first[1], first[2])
  if current ~= turn then call('ZREM', index.turns, turn) end
  if current then call('ZADD', index.turns, 0, current) end
end

local function remove_from_index(index, score, member)
  local run, place = run_and_place(member)
  if run and call('ZREM', places_key(index, run), place) == 1 then
    update_turn(index, run, turn_of(run, place, score))
  end
end

local function fill_index(index)
  local state = index.state
  local from = count_before(index.queue, state.score, state.member .. '\0')
  local slice = call('ZRANGE', index.queue, from, from + INDEX_AT_ONCE - 1, 'WITHSCORES')
  for i = 1, #slice, 2 do add_to_index(index, slice[i + 1], slice[i]) end
  state.member, state.score = slice[2 * INDEX_AT_ONCE - 1], slice[2 * INDEX_AT_ONCE]
  index.changed = true
end

-- `entries` is {score, member, score, member, ...}, all of the run.
local function enqueue(run, spider, domain, entries)
  local queue, index = queue_key(spider, domain), get_index(spider, domain)
  local first = not index and call('ZRANGE', queue, 0, 0)[1]
  if first and not is_of_run(first, run.id) then
    index = new_index(spider, domain, {score = '-inf', member = ''})
    index.changed, any_shared = true, true
  end
  call('ZADD', queue, unpack(entries))
  if spider ~= run.spider then call('HSET', key('run', run.id), 'renders', 1) end
  if index then
    for i = 1, #entries, 2 do add_to_index(index, entries[i], entries[i + 1]) end
    -- The queue may be resting only for another crawl's own rate.
    make_due(spider, domain, now)
  end
  schedule(spider, domain)
end

-- Call when the queue has become empty.
local function close_queue(spider, domain)
  local index = get_index(spider, domain)
  if index then
    call('HDEL', key('shared'), index.name)
    call('UNLINK', index.turns)
    indexes[index.name] = nil
  end
  unschedule(spider, domain)
end
