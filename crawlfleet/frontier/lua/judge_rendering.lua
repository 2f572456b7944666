-- Records what rendering has added to a page, and says what is known of the page's group.
-- A repeat counts one page twice, which can only end the sampling one page early.
-- In:  run, group, most_fields, common (on how many pages an addition belongs to the whole site)
--      added   digests of the texts and links, if a page was rendered
--      needed  that page has shown that the whole group must be rendered
-- Out: samples  how many of the group's pages were rendered
--      adds     rendering has added something to one of them that is not common
--
-- The hash has `g<group>` -> "<samples> <digest>...", or "<samples> *" if needed, and
-- `a<digest>` -> the number of pages that it was added to.

local MOST_DIGESTS = 64
local hash = key('rendering', input.run)
local stored = call('HGET', hash, 'g' .. input.group) or '0'
local samples, rest = string.match(stored, '^(%d+)(.*)')
local needed, rare, listed = rest == ' *' or input.needed, {}, {}
local writes = input.added and call('EXISTS', key('run', input.run)) == 1
  and call('HLEN', hash) < input.most_fields

local function list_if_rare(digest)
  if listed[digest] then return end
  listed[digest] = true
  local pages = tonumber(call('HGET', hash, 'a' .. digest)) or 0
  if pages < input.common then rare[#rare + 1] = digest end
end

needed = needed or (input.added and #input.added > MOST_DIGESTS)
if not needed then
  for _, digest in ipairs(input.added or {}) do
    if writes then call('HINCRBY', hash, 'a' .. digest, 1) end
    list_if_rare(digest)
  end
  for digest in string.gmatch(rest, '%S+') do list_if_rare(digest) end
  needed = #rare > MOST_DIGESTS
end
samples = samples + (input.added and 1 or 0)
-- A full hash still takes news of the groups that it has.
if writes or (input.added and stored ~= '0') then
  local digests = needed and '*' or table.concat(rare, ' ')
  call('HSET', hash, 'g' .. input.group, samples .. ' ' .. digests)
end
return reply({samples = samples, adds = needed or #rare > 0})
