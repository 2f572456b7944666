-- Lets the later of two requests win, in whichever order they are applied.
--
-- Kafka keeps records in order only within a partition. So whatever a request can set has a mark,
-- in the field set/<name> of a hash: the position and timestamp of the record that set it last, and
-- the value before that timestamp. A record with no timestamp always applies.

-- The requests that a plugin makes of one record have sources below that record's partition.
local function partition_in(record)
  return string.match(record.source, '^[^/]*/?[^/]*')
end

local function read_order(hash, name)
  local packed = call('HGET', hash, 'set/' .. name)
  return packed and cmsgpack.unpack(packed)
end

-- Whether the record is older than the one that set `name`; nil if their timestamps cannot tell.
local function is_older(hash, name, record)
  local mark = record.timestamp > 0 and read_order(hash, name)
  if not mark then return false end
  if mark.partition == partition_in(record) then
    return record.offset < mark.offset and record.timestamp <= mark.timestamp
  end
  if record.timestamp ~= mark.timestamp then return record.timestamp < mark.timestamp end
end

-- Whether the record may change `name` from `old` to `new`, and if so marks that it did. The values
-- are texts, numbers or booleans.
local function wins(hash, name, record, old, new)
  if record.timestamp <= 0 then return true end
  local older, mark = is_older(hash, name, record), read_order(hash, name)
  -- Two requests of one millisecond are taken in the order in which both change something: a ban
  -- comes before its removal, unless the domain was banned already.
  if older or (older == nil and old == mark.before and new ~= old) then return false end
  if mark and mark.timestamp == record.timestamp then old = mark.before end
  call('HSET', hash, 'set/' .. name, cmsgpack.pack({
    partition = partition_in(record), offset = record.offset, timestamp = record.timestamp,
    before = old,
  }))
  return true
end
