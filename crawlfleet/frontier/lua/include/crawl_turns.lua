-- Crawls that share a queue take turns at it.
--
-- The first member of the queue says which crawls take part: those whose seeds had at least the
-- priority that its seed had. Each gives its own requests in their order.
--
-- `passed` is what one look at the queue has left in it: {members = {member: true}, runs = {run:
-- how many}, first = how many at the queue's head}.
--@include waiting

-- How many turns that are out of date to see past, before the queue's first member is taken.
local MOST_TURNS = 8

local function first_not_passed(index, passed)
  while true do
    local entry = call('ZRANGE', index.queue, passed.first, passed.first, 'WITHSCORES')
    if not passed.members[entry[1] or ''] then return entry end
    passed.first = passed.first + 1
  end
end

local function entry_for(index, turn, passed)
  local run = string.sub(turn, 4)
  local places, skip = places_key(index, run), passed.runs[run] or 0
  local place, score = unpack(call('ZRANGE', places, skip, skip, 'WITHSCORES'))
  if place and turn_of(run, place, score) == turn then
    local member = find_member(index.queue, score, string.sub(place, 1, 10))
    if member then return {member, score} end
    call('ZREM', places, place)
  end
  update_turn(index, run, turn)
end

-- The next turn of the highest rank that any run has but those left out.
local function turn_besides(index, left_out)
  local best
  for _, turn in ipairs(call('ZRANGE', index.turns, 0, 99)) do
    if not left_out[string.sub(turn, 4)] then
      if best and string.sub(turn, 1, 2) ~= string.sub(best, 1, 2) then break end
      if turn > (index.state.last or '') then return turn end
      best = best or turn
    end
  end
  return best
end

-- Returns {member, score}, or {} if none is left. `left_out` is nil, or {run: true}.
local function next_in_turn(index, passed, left_out)
  for _ = 1, left_out and MOST_TURNS or 0 do
    local other = turn_besides(index, left_out)
    local entry = other and entry_for(index, other, passed)
    if entry then return entry end
  end
  if left_out then return {} end
  local first, turn = first_not_passed(index, passed), index.state.last
  local request = first[1] and read_member(first[1])
  -- A request that is about to leave the queue, such as a paused crawl's, decides nothing.
  if not (request and turn) or action_for(get_run(request.run), request) then return first end
  local run, place = run_and_place(first[1])
  local own_turn = turn_of(run, place, first[2])
  local till = '(' .. string.sub(own_turn, 1, 2) .. '!'
  for _ = 1, MOST_TURNS do
    turn = call('ZRANGEBYLEX', index.turns, '(' .. turn, till, 'LIMIT', 0, 1)[1]
      or call('ZRANGEBYLEX', index.turns, '-', till, 'LIMIT', 0, 1)[1]
    if not turn or turn == own_turn then break end
    local entry = entry_for(index, turn, passed)
    if entry then return entry end
  end
  return first
end

-- `action` is what include/granting.lua has done with the member.
local function end_turn(index, passed, member, score, action)
  local run, place = run_and_place(member)
  if action == 'passed' then
    passed.members[member], passed.runs[run] = true, (passed.runs[run] or 0) + 1
  else
    remove_from_index(index, score, member)
  end
  if action ~= 'moved' then index.state.last, index.changed = turn_of(run, place, score), true end
end
