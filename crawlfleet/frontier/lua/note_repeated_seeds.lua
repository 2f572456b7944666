-- Counts the seeds that a crawl has seen before, for a warning. Call it before they are admitted.
-- In:  run, seeds [[fingerprint, URL]], token (the same when the call is repeated)
--@include runs

local run = get_run(input.run)
if run.gone or call('HSETNX', key('batches', run.id), input.token, '') == 0 then
  return reply({})
end
for _, seed in ipairs(input.seeds) do
  if call('SISMEMBER', key('seen', run.id), seed[1]) == 1 then
    count_note(run, 'fed_again', seed[2])
  end
end
return reply({})
