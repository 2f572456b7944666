-- Changes and reads trap defence's scores. A repeat counts one page twice, which does no harm.
-- In:  run, most_scores, most_points
--      changes  [{name, points, from_zero (a score below zero is first set to zero), stale}];
--               with only a name, the score is just read
-- Out: scores {name: [points, stale pages in a row, time of last change]}

local hash, scores = key('budgets', input.run), {}
if call('EXISTS', key('run', input.run)) == 0 then return reply({scores = scores}) end

local function make_room()
  if call('HLEN', hash) < input.most_scores then return end
  local oldest, oldest_time = nil, math.huge
  for name, packed in pairs(as_table(call('HRANDFIELD', hash, 8, 'WITHVALUES'))) do
    -- Entries of the first release are longer, and also end with their time.
    local score = cmsgpack.unpack(packed)
    if score[#score] < oldest_time then oldest, oldest_time = name, score[#score] end
  end
  call('HDEL', hash, oldest)
end

for _, change in ipairs(input.changes) do
  local packed = call('HGET', hash, change.name)
  local score = packed and cmsgpack.unpack(packed)
  if score and #score > 3 then score = {score[1], score[3], score[5]} end
  if change.points then
    if not score then
      make_room()
      score = {0, 0, now}
    end
    local points = change.from_zero and math.max(score[1], 0) or score[1]
    score[1], score[3] = math.min(points + change.points, input.most_points), now
    if change.stale ~= nil then score[2] = change.stale and score[2] + 1 or 0 end
    call('HSET', hash, change.name, cmsgpack.pack(score))
  end
  scores[change.name] = score or nil
end
return reply({scores = scores})
