-- The queue of a user's own spider. ARGV[1] names the step, and the last one the worker.
local waiting, leases, requests, seen, attempts, turns, workers = unpack(KEYS)
local worker = ARGV[#ARGV]
local step, time = ARGV[1], redis.call('TIME')
local now = time[1] + time[2] / 1e6

if step == 'join' then
  redis.call('SADD', workers, worker)
elseif redis.call('SISMEMBER', workers, worker) == 0 then  -- An empty queue would pass for a done one.
  return 'lost'
elseif step == 'count' then
  return redis.call('HLEN', requests)
elseif step == 'push' then  -- It is marked as seen in the same step, or a kill between would lose it.
  if ARGV[5] ~= '' and redis.call('SADD', seen, ARGV[5]) == 0 then return 0 end
  redis.call('HSET', requests, ARGV[2], ARGV[3])
  return redis.call('ZADD', waiting, ARGV[4], ARGV[2])
elseif step == 'lease' then
  local name = redis.call('ZRANGEBYSCORE', leases, '-inf', now, 'LIMIT', 0, 1)[1]
    or redis.call('ZPOPMIN', waiting)[1]
  if not name then return false end
  redis.call('ZADD', leases, now + ARGV[2], name)
  return {name, redis.call('HGET', requests, name), redis.call('HINCRBY', attempts, name, 1)}
elseif step == 'renew' then
  redis.call('PERSIST', workers)
  for index = 3, #ARGV - 1 do redis.call('ZADD', leases, 'XX', now + ARGV[2], ARGV[index]) end
elseif step == 'done' then
  for index = 2, #ARGV - 1 do
    redis.call('ZREM', leases, ARGV[index])
    redis.call('HDEL', requests, ARGV[index])
    redis.call('HDEL', attempts, ARGV[index])
  end
elseif step == 'turn' then  -- The wait for a start at a host: an interval, and any rest, after the last.
  local start = math.max(now + ARGV[4], (redis.call('HGET', turns, ARGV[2]) or 0) + ARGV[3])
  redis.call('HSET', turns, ARGV[2], string.format('%.6f', start))
  return tostring(start - now)
elseif step == 'leave' then
  redis.call('SREM', workers, worker)
  if ARGV[2] == 'clear' and redis.call('EXISTS', requests) == 0 then
    redis.call('DEL', waiting, leases, seen, attempts, turns)
    redis.call('EXPIRE', workers, 3600)  -- The others have yet to leave, or were killed.
  end
end
