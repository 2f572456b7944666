-- The adaptive controller: finds the rate that a site accepts, from its replies alone.
--
-- It works in rounds of about a second. One with few failures raises the rate. Failures above 5%
-- start a block: the rate is cut, and single hits are spaced ever wider until one is served. A long
-- block that no recent raise explains shows that the site counts hits over a longer window.
--
-- A tuning is:
--   rate, good, safe  hits a second: now, in the last good round, and as set by the last cut
--   step, NEXT_RAISE  the size of the next raise, and the earliest time for it
--   calm              rounds since the last raise
--   patience          for how many rounds, or windows, the rate stays down after the next cut
--   round             {from, hits, least (latency)}
--   base, lagging     the usual latency, and rounds in a row far above it
--   EXCESS, streak    failures beyond the tolerated share, and failures in a row
--   REFUSED_RATE      the rate at the start of the last block
--   stretch, prior    {from, hits} since the last long block, and between the two before
--   block             {from, last (refusal), explained (by a raise)}, until the next success
--   UNEVEN_UNTIL      until when the site's sliding window may still refuse because of earlier hits
--   window            {hits, ms}: the inferred limit

-- Lua allows a script only 200 local names, so all the others end with the block below.
local MARGIN = 0.9
local new_tuning, tune
do

local ROUND, ROUND_HITS, LONG_BLOCK, LONGEST_PAUSE = 1000, 3, 1300, 300000
local FIRST_STEP, MOST_STEP = 0.02, 0.5
local FIRST_PATIENCE, MOST_PATIENCE, LEAST_RATE = 10, 320, 1 / 3600
-- Nineteen successes make up for one failure. A block starts at MOST_EXCESS failures beyond
-- that, or at MOST_STREAK in a row.
local FORGIVEN, MOST_EXCESS, MOST_STREAK = 1 / 19, 5, 3

function new_tuning()
  return {
    rate = 1, good = 1, step = MOST_STEP, [NEXT_RAISE] = 0, calm = 0, patience = FIRST_PATIENCE,
    lagging = 0, [EXCESS] = 0, streak = 0, [UNEVEN_UNTIL] = 0, stretch = {from = now, hits = 0},
  }
end

-- Fewer failures are tolerated at a low rate, where it takes long to see several.
local function tolerance(t)
  return math.min(MOST_EXCESS, 1 + t.rate)
end

local function cut_to(t, rate)
  t.rate = math.max(LEAST_RATE, rate)
  t.good, t.safe, t.step, t.round = t.rate, t.rate, FIRST_STEP, nil
  t[NEXT_RAISE] = math.max(t[NEXT_RAISE], now + t.patience * (t.window and t.window[2] or ROUND))
end

local function raise(t, ceiling)
  if t.window and t.rate > 1.3 * 1000 * t.window[1] / t.window[2] then
    -- The site now accepts far more than the inferred window: that was an outage, or has changed.
    t.window, t.patience = nil, FIRST_PATIENCE
  end
  if t.rate >= ceiling then return end
  t.rate, t.calm = math.min(ceiling, t.rate * (1 + t.step)), 0
  t.step = math.min(MOST_STEP, t.step * 1.5)
  if t.window then t[NEXT_RAISE] = now + t.window[2] end
end

-- Goes by a round's quickest reply: an overloaded site delays all, and heavy pages only some.
local function latency_is_usual(t, least, reached)
  t.base = math.min(t.base or least, least)
  t.lagging = least > 2 * t.base + 50 and t.lagging + 1 or 0
  if t.lagging > 9 then
    -- Slowing down has not helped, so these pages are slow at any rate.
    t.base, t.lagging = least, 0
  elseif t.lagging > 0 and t.lagging % 3 == 0 then
    cut_to(t, 0.7 * math.max(reached, t.rate / 2))
  end
  return t.lagging == 0
end

local function end_round(t, ceiling)
  local round, stretch = t.round, t.stretch
  local reached = math.min(t.rate, 1000 * round.hits / (now - round.from))
  t.round, t.calm = {from = now, hits = 0}, t.calm + 1
  -- A trickle before a burst would make the site's limit look lower than it is.
  if now - stretch.from > 30000 and reached > 4000 * stretch.hits / (now - stretch.from) then
    t.stretch, t.prior = {from = round.from, hits = round.hits}, nil
  end
  if not latency_is_usual(t, round.least, reached) or t[EXCESS] > tolerance(t) / 2 then return end
  t.good = math.min(t.rate, math.max(reached, MARGIN * t.good))
  -- Raise the rate only if the crawl came near it; otherwise the site has not been tested at it.
  if now >= t[NEXT_RAISE] and reached >= 0.6 * t.rate then raise(t, ceiling) end
end

-- The site served `stretch.hits` and then nothing until `lifted`: one period of a longer window.
local function learn(t, block, lifted)
  local stretch = t.stretch
  if t.prior and stretch.hits < t.prior.hits / 4 then
    stretch = {from = t.prior.from, hits = t.prior.hits + stretch.hits}
  end
  local period = lifted - stretch.from
  t.prior, t.stretch = stretch, {from = lifted, hits = 0}
  if block.explained then
    -- If the lower rate is refused too before this much time has passed, the window is real.
    t[NEXT_RAISE] = math.max(t[NEXT_RAISE], now + period)
  else
    local rate = 1000 * stretch.hits / period
    if t.window and period > 2 * t.window[2] then period = t.window[2] end
    if not t.window then t.patience, t[NEXT_RAISE] = FIRST_PATIENCE / 2, 0 end
    t.window = {rate * period / 1000, period}
    cut_to(t, math.min(t.rate, MARGIN * rate))
  end
  t[UNEVEN_UNTIL] = now + math.min(period, block.from - stretch.from)
end

local function end_block(t, limit)
  local block = t.block
  local earliest = math.max(block.last, limit.rest or 0)
  -- After a 503, include/origins.lua can delay the next trial this much; any more was idleness.
  local latest = block.last + math.max(limit.slow or 0, block.last - block.from)
  local lifted = (earliest + math.min(now, math.max(earliest, latest))) / 2
  local least = math.max(LONG_BLOCK, 1000 / t.rate, (block.from - t.stretch.from) / 20)
  if lifted - block.from > least and t.stretch.hits > 0 then learn(t, block, lifted) end
  t.block, t[EXCESS], limit.slow = nil, 0, nil
end

local function start_block(t)
  t.block = {from = now, explained = t.calm < 2}
  -- The first cut after a steep climb may be too small, so a further block counts as explained.
  t.calm, t.round = t.block.explained and t.step == MOST_STEP and 0 or 2, nil
  if now < t[UNEVEN_UNTIL] and not t.block.explained then return end
  -- Cut deeper if the site refuses again before the rate has been raised from the last cut.
  local share = now < t[NEXT_RAISE] and not t.window and 0.8 or MARGIN
  -- Refusals that return at the same rate show a real limit, so wait longer before each new raise.
  local again = t.window
    or t.block.explained and math.abs(t.rate / (t[REFUSED_RATE] or 0) - 1) < 0.2
  t.patience = again and math.min(MOST_PATIENCE, 2 * t.patience) or FIRST_PATIENCE
  t[REFUSED_RATE] = t.rate
  cut_to(t, math.max(t.rate / 2, share * math.min(t.good, t.rate)))
end

-- Takes in one fetch. `ceiling` is in hits a second.
function tune(limit, lease, report, ceiling)
  local t = limit.tuning
  -- Only a request that was leased after the last refusal shows the effect of slowing down.
  local is_recent = lease.at > (limit.cut or 0)
  t.rate = math.min(t.rate, ceiling)
  if report.served then
    -- Sites often leave robots.txt out of their limits.
    if lease.view and lease.view.mode == 'robots' then return end
    if t.block and is_recent then end_block(t, limit) end
    t.stretch.hits, t[EXCESS] = t.stretch.hits + 1, math.max(0, t[EXCESS] - FORGIVEN)
    t.streak = 0
    if t.block then return end
    local round = t.round
    if not round then
      t.round = {from = now, hits = 0}
      return
    end
    round.hits, round.least = round.hits + 1, math.min(round.least or math.huge, report.latency)
    if round.hits >= ROUND_HITS and now - round.from >= ROUND then end_round(t, ceiling) end
  elseif is_recent and (report.overloaded or report.errored) then
    t[EXCESS], t.streak = t[EXCESS] + 1, t.streak + 1
    local too_many = t[EXCESS] > tolerance(t) or t.streak >= MOST_STREAK or report.retry_after
    if not too_many and not t.block then return end
    if not t.block then start_block(t) end
    t.block.last, limit.cut = now, now
    limit.slow = math.max(ROUND, 1000 / t.rate, math.min(LONGEST_PAUSE, 0.3 * (now - t.block.from)))
  end
end

end
