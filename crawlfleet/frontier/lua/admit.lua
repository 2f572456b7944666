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
--      partition is Full, or because it is nearly full and the domain is Large
--@include waiting

local run, items = get_run(input.run), input.items
if run.gone or run.finished or (run.ended and input.spilled) then
  return reply({verdicts = string.rep('R', #items)})
end

local counters = call('HMGET', key('counters'), 'seq', 'queued')
local seq, queued = tonumber(counters[1]) or 0, tonumber(counters[2]) or 0
local fingerprints = {}
for i, item in ipairs(items) do fingerprints[i] = item[2] end
local seen = call('SMISMEMBER', key('seen', run.id), unpack(fingerprints))
local refuse_all = run.ended or (input.follows and run.unfollowed)
  or (run.quota == 'spent' and not input.hop and 'max_pages')
local marked, marks, additions, sizes, pages = {}, {}, {}, {}, {}

local function no_room(domain)
  local cap = input.max_queued
  if input.hop or queued < math.floor(0.9 * cap) then return nil end
  if queued >= cap then return 'F' end
  sizes[domain] = sizes[domain] or call('ZCARD', queue_key(run.spider, domain))
  if sizes[domain] + #(additions[domain] or {}) / 2 >= math.max(1, cap / 100) then return 'L' end
end

local function over_cap(domain)
  if input.domain_cap == 0 then return false end
  pages[domain] = pages[domain] or tonumber(call('HGET', key('pages', run.id), domain)) or 0
  return pages[domain] >= input.domain_cap
end

-- The fraction of a score counts in-links, up to 999,000.
local function rank_higher(domain, fingerprint)
  local member = call('HGET', key('ranked', run.id), fingerprint)
  if not member then return end
  local queue = queue_key(run.spider, domain)
  for _, form in ipairs({member, with_reclaims(member, 0)}) do
    local score = tonumber(call('ZSCORE', queue, form))
    if score then
      if -score % 1 < 0.999 then call('ZINCRBY', queue, -1e-6, form) end
      return
    end
  end
end

local function admit_one(i, domain, fingerprint, body, refusal)
  local known = seen[i] == 1 or marked[fingerprint]
  if known and not input.bypass then
    if input.ranked then rank_higher(domain, fingerprint) end
    return 'S'
  end
  refusal = refuse_all or refusal or (over_cap(domain) and 'domain_max_pages')
  local full = not refusal and no_room(domain)
  if full then return full end
  if not known then marked[fingerprint], marks[#marks + 1] = true, fingerprint end
  if refusal then
    count_skip(run, refusal, 1, string.match(body, '^%S+ %d+ %d+ (%S+)'))
    return 'R'
  end
  seq, queued = seq + 1, queued + 1
  local added = additions[domain] or {}
  additions[domain] = added
  added[#added + 1] = input.score
  added[#added + 1] = string.format('%010x', seq) .. body
  if input.ranked then call('HSET', key('ranked', run.id), fingerprint, added[#added]) end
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
for domain, added in pairs(additions) do
  call('ZADD', queue_key(run.spider, domain), unpack(added))
  schedule(run.spider, domain)
  count(run, 'admitted', #added / 2)
  count_queued(run, domain, input.score, #added / 2)
  if pages[domain] then call('HSET', key('pages', run.id), domain, pages[domain]) end
end
return reply({verdicts = table.concat(verdicts)})
