"""The DNS answers that all crawlers share, in Redis.

    cf/dns              hash: host -> `<expiry in Unix ms> <text>`
    cf/{cf/dns}/expiry  sorted set: host, scored by that expiry; its tag gives both one hash slot

The text is addresses joined by commas, `!` and a failure, or `?` while a crawler is asking DNS.
Fields have no TTL in Redis 7.0, so `sweep` deletes them; both keys expire with their last entry.
"""

from collections.abc import AsyncIterator, Iterable, Sequence
from typing import NamedTuple

from crawlfleet.utils.redis_client import Redis, Script

HASH = "cf/dns"
KEYS = (HASH, "cf/{cf/dns}/expiry")
BATCH = 500
MAX_ADDRESSES = 16
CLAIM_SECONDS = 3.0
SWEEP_BATCHES = 40

_PRELUDE = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local latest = 0

local function get(host)
  local expiry, text = string.match(redis.call('HGET', KEYS[1], host) or '', '^(%d+) (.+)$')
  if expiry and tonumber(expiry) > now then return tonumber(expiry), text end
end

local function put(host, expiry, text)
  redis.call('ZADD', KEYS[2], expiry, host)
  redis.call('HSET', KEYS[1], host, string.format('%d %s', expiry, text))
  latest = math.max(latest, expiry)
end

local function keep_keys()
  for _, key in ipairs(KEYS) do
    if latest > 0 and redis.call('PEXPIRETIME', key) < latest then
      redis.call('PEXPIREAT', key, string.format('%d', latest))
    end
  end
end
"""

# In: claim ms, hosts. Out, per host: `<ms left> <text>`, or '' if the caller is to ask DNS.
_CLAIM = Script(
    _PRELUDE
    + """
local found = {}
for i = 2, #ARGV do
  local expiry, text = get(ARGV[i])
  found[i - 1] = expiry and string.format('%d %s', expiry - now, text) or ''
  -- A full Redis refuses the claim, but its answers still serve.
  if not expiry then pcall(put, ARGV[i], now + ARGV[1], '?') end
end
keep_keys()
return found
"""
)

# In: (host, ms, text, 1 for a hint) repeated. What DNS said never replaces live addresses, which
# came meanwhile; a hint does, unless they are the same and last longer.
_SHARE = Script(
    _PRELUDE
    + """
for i = 1, #ARGV, 4 do
  local host, expiry, text = ARGV[i], now + ARGV[i + 1], ARGV[i + 2]
  local old_expiry, old = get(host)
  if not old or string.find(old, '^[?!]')
      or (ARGV[i + 3] == '1' and (old ~= text or old_expiry < expiry)) then
    put(host, expiry, text)
  end
end
keep_keys()
"""
)

# In: the load's expiry or 0, ms, most addresses, (host, address) repeated. Out: the expiry.
# One load gives all its entries one expiry, by which a host's further lines are recognised.
_LOAD = Script(
    _PRELUDE
    + """
local expiry = ARGV[1] == '0' and now + ARGV[2] or tonumber(ARGV[1])
for i = 4, #ARGV, 2 do
  local host, address = ARGV[i], ARGV[i + 1]
  local old_expiry, old = get(host)
  if old_expiry ~= expiry or string.find(old, '^[?!]') then
    put(host, expiry, address)
  elseif not string.find(',' .. old .. ',', ',' .. address .. ',', 1, true)
      and select(2, string.gsub(old, ',', '')) + 1 < tonumber(ARGV[3]) then
    put(host, expiry, old .. ',' .. address)
  end
end
keep_keys()
return expiry
"""
)

# In: most entries to delete. Out: how many were. It only frees memory, so a full Redis runs it.
_SWEEP = Script(
    _PRELUDE
    + """
local hosts = redis.call('ZRANGE', KEYS[2], '-inf', now, 'BYSCORE', 'LIMIT', 0, ARGV[1])
if #hosts > 0 then
  redis.call('HDEL', KEYS[1], unpack(hosts))
  redis.call('ZREM', KEYS[2], unpack(hosts))
end
return #hosts
"""
)

_NOW = Script(_PRELUDE + "return now")


class Answer(NamedTuple):
    """A host's addresses or else why it has none, and for how many more seconds that holds."""

    seconds: float
    addresses: tuple[str, ...] = ()
    failure: str = ""

    @property
    def awaited(self) -> bool:
        """Another crawler is asking DNS."""
        return not self.addresses and not self.failure


class Share(NamedTuple):
    """A host's answer on its way to Redis. With `hint` it came from a request, not from DNS."""

    host: str
    answer: Answer
    hint: bool


async def claim(redis: Redis, hosts: Sequence[str]) -> list[Answer | None]:
    """Each host's entry. None means that there is none, and others now wait for the caller's."""
    found = await _CLAIM(redis, KEYS, [_ms(CLAIM_SECONDS), *hosts])
    return [_decode(value, 0) for value in found]


async def share(redis: Redis, shares: Iterable[Share]) -> None:
    args: list[str | int] = []
    for host, answer, hint in shares:
        args += host, _ms(answer.seconds), ",".join(answer.addresses) or "!" + answer.failure
        args.append(int(hint))
    await _SHARE(redis, KEYS, args)


class Loader:
    """Writes one list in batches. It replaces a host's entry, and joins a host's several lines."""

    def __init__(self, redis: Redis, seconds: float) -> None:
        self._redis = redis
        self._seconds = seconds
        self._expiry = 0

    async def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        flat = [text for pair in pairs for text in pair]
        args = [self._expiry, _ms(self._seconds), MAX_ADDRESSES, *flat]
        self._expiry = await _LOAD(self._redis, KEYS, args)


async def read(redis: Redis, host: str) -> Answer | None:
    value = await redis.hget(HASH, host)
    return _decode(value, await _NOW(redis, KEYS, [])) if value else None


async def entries(redis: Redis) -> AsyncIterator[tuple[str, Answer]]:
    """Stream the live entries, in no order."""
    now = await _NOW(redis, KEYS, [])
    async for host, value in redis.hscan_iter(HASH, count=BATCH):
        if answer := _decode(value, now):
            yield host.decode(errors="replace"), answer


async def sweep(redis: Redis) -> int:
    """Delete up to 20,000 expired entries, and return how many. One short call when idle."""
    total = 0
    for _ in range(SWEEP_BATCHES):
        deleted = await _SWEEP(redis, KEYS, [BATCH])
        total += deleted
        if deleted < BATCH:
            break
    return total


def _ms(seconds: float) -> int:
    return max(round(seconds * 1000), 1)


def _decode(value: bytes | str, now: int) -> Answer | None:
    stamp, _, text = (
        value if isinstance(value, str) else value.decode("ascii", "replace")
    ).partition(" ")
    if not stamp.isdigit() or not text or int(stamp) <= now:
        return None
    seconds = (int(stamp) - now) / 1000
    if text[0] in "?!":
        return Answer(seconds, failure=text[1:])
    return Answer(seconds, tuple(text.split(",")))
