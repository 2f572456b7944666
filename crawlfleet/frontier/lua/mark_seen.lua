-- Marks fingerprints as seen by a run.
-- In:  run, fingerprints

if call('EXISTS', key('run', input.run)) == 1 then
  call('SADD', key('seen', input.run), unpack(input.fingerprints))
end
return reply({})
