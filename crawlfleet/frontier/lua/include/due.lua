-- The due sets, which say when each domain should next be looked at, and the waking of crawlers.
-- Crawlers with an egress label have limits of their own, and so a due set of their own.

-- A banned domain is due after this time, and so never.
local NEVER = 1e13
local due_keys_of, woken = {}, {}

local function due_key(spider, label)
  return key('due', label and spider .. '/' .. label or spider)
end

local function due_keys(spider)
  local keys = due_keys_of[spider]
  if not keys then
    keys = {due_key(spider)}
    for _, label in ipairs(call('ZRANGE', key(EGRESS_LABELS, spider), 0, -1)) do
      keys[#keys + 1] = due_key(spider, label)
    end
    due_keys_of[spider] = keys
  end
  return keys
end

-- Call when the domain's queue gets a request.
local function schedule(spider, domain)
  for _, due in ipairs(due_keys(spider)) do
    if call('ZADD', due, 'NX', now, domain) == 1 then
      if not woken[spider] then call('SADD', key('spiders'), spider) end
      woken[spider] = true
    end
  end
end

-- Makes the domain due no later than `at`. Call when a reason for it to wait may have passed.
local function make_due(spider, domain, at)
  for _, due in ipairs(due_keys(spider)) do
    if call('ZADD', due, 'XX', 'LT', 'CH', at, domain) == 1 then
      woken[spider] = woken[spider] or false
    end
  end
end

local function make_due_for_all(domain)
  for _, spider in ipairs(call('SMEMBERS', key('spiders'))) do make_due(spider, domain, now) end
end

-- Call when the domain's queue has become empty.
local function unschedule(spider, domain)
  for _, due in ipairs(due_keys(spider)) do call('ZREM', due, domain) end
  if call('EXISTS', due_key(spider)) == 0 then
    call('SREM', key('spiders'), spider)
    woken[spider] = nil
  end
end

-- No crawler is woken for work that this same script has already leased.
writers[#writers + 1] = function()
  for spider in pairs(woken) do
    for _, due in ipairs(due_keys(spider)) do
      if (first_score(due) or NEVER) < now + 1000 then
        notify('spider/' .. spider)
        break
      end
    end
  end
end
