-- Remembers phrases, and says which were new. A full bucket forgets its oldest.
-- In:  run, digests (nine hex digits each: four name the bucket, five are kept in it)
-- Out: new, a 1 or 0 per digest
--
-- A repeat finds nothing new, which costs a score one point.

local BUCKET_BYTES = 32 * 6
if call('EXISTS', key('run', input.run)) == 0 then
  return reply({new = string.rep('1', #input.digests)})
end

local sketches, names = key('sketches', input.run), {}
for i, digest in ipairs(input.digests) do names[i] = string.sub(digest, 1, 4) end
local stored, changed, new = call('HMGET', sketches, unpack(names)), {}, {}
for i, digest in ipairs(input.digests) do
  local bucket, entry = changed[names[i]] or stored[i] or '', string.sub(digest, 5) .. ' '
  new[i] = string.find(bucket, entry, 1, true) and '0' or '1'
  if new[i] == '1' then changed[names[i]] = string.sub(entry .. bucket, 1, BUCKET_BYTES) end
end

local fields = {}
for name, bucket in pairs(changed) do
  fields[#fields + 1] = name
  fields[#fields + 1] = bucket
end
if #fields > 0 then call('HSET', sketches, unpack(fields)) end
return reply({new = table.concat(new)})
