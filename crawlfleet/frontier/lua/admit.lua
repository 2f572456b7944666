-- Admits a batch of one run's requests: seen check, caps, queue, due set and counters.
-- In:  run, score, domain_cap (0 for none), max_queued
--      items   [[domain, fingerprint, member without its sequence number, refusal?]]
--      bypass  admit even what has been seen
--      hop     a redirect, which replaces the request before it and so needs no room or ticket
--      ranked  each link to a waiting request moves it up within its priority
--      spilled back from the overflow, and so counted as purged if the run has ended
--      follows these are links, which a run opened after a stop or expiry does not follow
--      token, size, positions  to make a repeat harmless where the seen set cannot: the batch's
--                              name, its first size, and where each item stood in it
-- Out: verdicts, a letter per item: Admitted, Seen, Refused and counted, no room because the
--      partition is Full, or because it is nearly full and what is Left is kept for others;
--      blocked, if that is not just for the number of the run's requests (include/room.lua)
--@include room

local run, items = get_run(input.run), input.items
if run.gone or run.finished or (run.ended and input.spilled) then
  return reply({verdicts = string.rep('R', #items), blocked = false})
end

local seq = tonumber(call('HGET', key('counters'), 'seq')) or 0
local room, blocked = open_room(run, input.max_queued), false
local fingerprints = {}
for i, item in ipairs(items) do fingerprints[i] = item[2] end
local seen = call('SMISMEMBER', key('seen', run.id), unpack(fingerprints))
local refuse_all = run.ended or (input.follows and run.unfollowed)
  or (run.quota == 'spent' and not input.hop and 'max_pages')
local marked, marks, additions, pages = {}, {}, {}, {}

local function over_cap(domain)
  if input.domain_cap == 0 then return false end
  pages[domain] = pages[domain] or tonumber(call('HGET', key('pages', run.id), domain)) or 0
  return pages[domain] >= input.domain_cap
end

local function note_ranked(fingerprint, member, score)
  call('HSET', key('ranked', run.id), fingerprint,
       string.format('%s %.6f', string.sub(member, 1, 10), score))
end

-- Returns the member and its score, if it waits in the queue.
local function find_ranked(queue, fingerprint)
  local stored = call('HGET', key('ranked', run.id), fingerprint)
  if not stored then return nil end
  local sequence, score = string.match(stored, '^(%x+) (%S+)$')
  if sequence then return find_member(queue, score, sequence), score end
  -- The first release stored the whole member.
  for _, form in ipairs({stored, with_reclaims(stored, 0)}) do
    score = call('ZSCORE', queue, form)
    if score then return form, score end
  end
end

-- The fraction of a score counts in-links, up to 999,000.
local function rank_higher(spider, domain, fingerprint)
  local queue, index = queue_key(spider, domain), get_index(spider, domain)
  local member, score = find_ranked(queue, fingerprint)
  if not member or -score % 1 >= 0.999 then return end
  score = string.format('%.6f', score - 1e-6)
  call('ZADD', queue, score, member)
  note_ranked(fingerprint, member, score)
  if index then add_to_index(index, score, member) end
end

local function admit_one(i, domain, fingerprint, body, refusal)
  local known, spider = seen[i] == 1 or marked[fingerprint], spider_for(run, body)
  if known and not input.bypass then
    if input.ranked then rank_higher(spider, domain, fingerprint) end
    return 'S'
  end
  refusal = refuse_all or refusal or (over_cap(domain) and 'domain_max_pages')
  local member = string.format('%010x', seq + 1) .. body
  if not refusal and not input.hop then
    local verdict, is_blocked = lacks_room(room, domain, member)
    blocked = blocked or is_blocked or false
    if verdict then return verdict end
  end
  if not known then marked[fingerprint], marks[#marks + 1] = true, fingerprint end
  if refusal then
    count_skip(run, refusal, 1, string.match(body, '^%S+ %d+ %d+ (%S+)'))
    return 'R'
  end
  seq = seq + 1
  take_room(room, domain, member)
  additions[spider] = additions[spider] or {}
  local added = additions[spider][domain] or {}
  additions[spider][domain] = added
  added.extra = (added.extra or 0) + extra_of(member)
  added[#added + 1] = input.score
  added[#added + 1] = member
  if input.ranked then note_ranked(fingerprint, member, input.score) end
  if pages[domain] then pages[domain] = pages[domain] + 1 end
  return 'A'
end

local history = {}
if input.token then
  local stored = call('HGET', key('batches', run.id), input.token) or string.rep('F', input.size)
  for i = 1, #stored do history[i] = string.sub(stored, i, i) end
end
local verdicts = {}
for i, item in ipairs(items) do
  local position = input.token and input.positions[i] + 1 or i
  local verdict = history[position] or 'F'
  if verdict == 'F' or verdict == 'L' then verdict = admit_one(i, unpack(item)) end
  verdicts[i], history[position] = verdict, verdict
end

if input.token then call('HSET', key('batches', run.id), input.token, table.concat(history)) end
if #marks > 0 then
  call('SADD', key('seen', run.id), unpack(marks))
  call('HDEL', key('too_deep', run.id), unpack(marks))
end
if next(additions) then call('HSET', key('counters'), 'seq', seq) end
for spider, domains in pairs(additions) do
  for domain, added in pairs(domains) do
    enqueue(run, spider, domain, added)
    count(run, 'admitted', #added / 2)
    count_queued(run, domain, input.score, #added / 2, added.extra)
    if pages[domain] then call('HSET', key('pages', run.id), domain, pages[domain]) end
  end
end
return reply({verdicts = table.concat(verdicts), blocked = blocked})
