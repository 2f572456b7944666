-- Copies a run's flags from its home into this partition; at home, notes that all have them.
-- In:  run, version; flags, unless this is the home
--@include runs

local run_key = key('run', input.run)
if not input.flags then
  if tonumber(call('HGET', run_key, 'version')) == input.version then
    call('HSET', run_key, 'copied', input.version)
  end
  return reply({})
end

local version = tonumber(call('HGET', run_key, 'version'))
if (version or 0) < input.version then
  -- If the run was deleted meanwhile, the review deletes this copy too.
  if not version then call('ZADD', key('check'), 'LT', now + 1000, input.run) end
  call('HSET', run_key, 'version', input.version)
  for flag, value in pairs(input.flags) do
    if not value then
      call('HDEL', run_key, flag)
    elseif flag == 'ended' then
      end_here(input.run, value)
    else
      call('HSET', run_key, flag, value)
    end
  end
end
return reply({})
