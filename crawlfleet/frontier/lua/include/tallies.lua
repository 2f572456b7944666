-- Services' counts, in buckets: each tally is a hash of bucket number -> {name: count} as JSON.

local TALLIES = {
  minutes = {ms = 60000, keep = 61},
  hours = {ms = 3600000, keep = 169},
  lifetime = {ms = math.huge, keep = 1},
}
