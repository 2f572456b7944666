-- Reads or changes the state of one login of a run, so that one crawler at a time logs in.
-- In:  run, login (a digest of it), step, and by step:
--        'read'    nothing
--        'claim'   owner, claim_ms: take or renew the job of logging in, if that is needed
--        'done'    owner, check_url: it has worked
--        'failed'  owner, message: it has not, and is not tried again
--        'lapsed'  generation: the site no longer accepts that session
-- Out: status ('out', 'pending', 'in' or 'failed'), generation (how many logins have worked),
--      owner, check_url, message

local logins = key('logins', input.run)
local packed = call('HGET', logins, input.login)
local state = packed and cmsgpack.unpack(packed) or {status = 'out', generation = 0}
local pending = state.status == 'pending'
local owned = pending and state.owner == input.owner

if input.step == 'claim' and (state.status == 'out' or owned or pending and state.till < now) then
  state.status, state.owner, state.till = 'pending', input.owner, now + input.claim_ms
elseif input.step == 'done' and owned then
  state = {status = 'in', generation = state.generation + 1, check_url = input.check_url}
elseif input.step == 'failed' and owned then
  state = {status = 'failed', generation = state.generation, message = input.message}
elseif input.step == 'lapsed' and state.status == 'in' and state.generation == input.generation then
  state.status = 'out'
end

if cmsgpack.pack(state) ~= packed and call('EXISTS', key('run', input.run)) == 1 then
  call('HSET', logins, input.login, cmsgpack.pack(state))
end
return reply({
  status = state.status, generation = state.generation, owner = state.owner or '',
  check_url = state.check_url or '', message = state.message or '',
})
