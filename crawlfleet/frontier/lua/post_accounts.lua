-- Changes and reads trap defence's accounts. A repeat counts one page twice, which does no harm.
-- In:  run, most_accounts, most_gain, most_debt
--      entries  [{name, change, allowance (opens the account), stale, template}], all but the
--               name optional
-- Out: accounts {name: [gain, allowance, stale pages in a row, template, time of last change]}

local budgets, accounts = key('budgets', input.run), {}
if call('EXISTS', key('run', input.run)) == 0 then return reply({accounts = accounts}) end

local function make_room()
  if call('HLEN', budgets) < input.most_accounts then return end
  local oldest, oldest_time = nil, math.huge
  for name, packed in pairs(as_table(call('HRANDFIELD', budgets, 8, 'WITHVALUES'))) do
    local time = cmsgpack.unpack(packed)[5]
    if time < oldest_time then oldest, oldest_time = name, time end
  end
  call('HDEL', budgets, oldest)
end

for _, entry in ipairs(input.entries) do
  local packed = call('HGET', budgets, entry.name)
  local account = packed and cmsgpack.unpack(packed)
  if not account and entry.allowance then
    make_room()
    account = {0, entry.allowance, 0, '', now}
  end
  if account and entry.change then
    local least = -account[2] - input.most_debt
    account[1] = math.max(least, math.min(account[1] + entry.change, input.most_gain))
    if entry.stale ~= nil then account[3] = entry.stale and account[3] + 1 or 0 end
    account[4], account[5] = entry.template or account[4], now
    call('HSET', budgets, entry.name, cmsgpack.pack(account))
  end
  accounts[entry.name] = account or nil
end
return reply({accounts = accounts})
