-- Removes the slice of take_failures.lua from the list, once its requests have been admitted
-- again, and takes back all that they were counted as.
-- In:  run, first (as take_failures.lua gave it)
--@include failures

local run, run_key = get_run(input.run), key('run', input.run)
local f = call('HMGET', run_key, 'failures_removed', 'failures_taken')
if not f[2] or (tonumber(f[1]) or 0) ~= input.first then return reply({}) end

local notes, skips, urls, bytes = {}, {}, {}, 0
for _, entry in ipairs(call('LPOP', key('failures', run.id), f[2])) do
  local failure = read_failure(entry)
  if failure.counter then count(run, failure.counter, -1) end
  for _, note in ipairs(failure.notes) do notes[note] = (notes[note] or 0) + 1 end
  for reason, n in pairs(failure.skips) do skips[reason] = (skips[reason] or 0) + n end
  urls[read_member(failure.member).url], bytes = true, bytes + #entry
end
call('HDEL', run_key, 'failures_taken')
call('HINCRBY', run_key, 'failures_removed', f[2])
call('HINCRBY', run_key, 'failures_bytes', -bytes)

-- Returns whether any are left.
local function subtract(hash, name, n)
  if call('HINCRBY', key(hash, run.id), name, -n) > 0 then return true end
  call('HDEL', key(hash, run.id), name)
end

local examples, samples = key('examples', run.id), key('samples', run.id)
for note, n in pairs(notes) do
  if not subtract('notes', note, n) then
    call('HDEL', examples, note, latest_example(note))
  elseif urls[call('HGET', examples, note)] then
    call('HSET', examples, note, call('HGET', examples, latest_example(note)))
  end
end
for reason, n in pairs(skips) do
  local kept = {}
  if subtract('skips', reason, n) then
    for url in string.gmatch(call('HGET', samples, reason) or '', '%S+') do
      if not urls[url] then kept[#kept + 1] = url end
    end
  end
  call('HDEL', samples, reason)
  if #kept > 0 then call('HSET', samples, reason, table.concat(kept, ' ')) end
end
return reply({})
