-- Finds an earlier page of the run with the same or nearly the same content, or else remembers
-- this one. A page is never a copy of itself, so a repeat gives the same answer.
-- In:  run, url, id (a hash of the content); signature, bands and least_similarity, where an
--      empty signature asks for the same content only
-- Out: original (a URL), if there is one
--
-- The hash has id -> "<signature> <url>" for each original, and band -> the latest ids with it.

local IDS_PER_BAND = 4
if call('EXISTS', key('run', input.run)) == 0 then return reply({}) end
local originals = key('originals', input.run)

local function read(id)
  return string.match(call('HGET', originals, id) or '', '^(%x*) (.*)$')
end

local function answer(url)
  return reply({original = url ~= input.url and url or nil})
end

-- The share of equal values, each of which is two digits.
local function similarity(a, b)
  if #a ~= #b then return 0 end
  local equal = 0
  for i = 1, #a, 2 do
    if string.sub(a, i, i + 1) == string.sub(b, i, i + 1) then equal = equal + 1 end
  end
  return 2 * equal / #a
end

local _, same = read(input.id)
if same then return answer(same) end

local buckets, compared, best, best_url = {}, {}, 0, nil
for i, band in ipairs(input.bands) do
  buckets[i] = call('HGET', originals, band) or ''
  for id in string.gmatch(buckets[i], '%x+') do
    if not compared[id] then
      compared[id] = true
      local signature, url = read(id)
      local share = similarity(signature or '', input.signature)
      if share > best then best, best_url = share, url end
    end
  end
end
if best >= input.least_similarity then return answer(best_url) end

call('HSET', originals, input.id, input.signature .. ' ' .. input.url)
for i, band in ipairs(input.bands) do
  local ids = string.sub(input.id .. ' ' .. buckets[i], 1, IDS_PER_BAND * (#input.id + 1))
  call('HSET', originals, band, ids)
end
return reply({})
