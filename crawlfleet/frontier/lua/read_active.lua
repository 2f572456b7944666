-- Lists a slice of the open runs at home here whose crawl key starts with a prefix.
-- In:  prefix; after (the last entry of the slice before)
-- Out: entries ["<crawl> <run>"]

local from = input.after and '(' .. input.after or '[' .. input.prefix
local entries = call('ZRANGEBYLEX', key('active'), from, '(' .. input.prefix .. '\255',
                     'LIMIT', 0, 1000)
return reply({entries = entries})
