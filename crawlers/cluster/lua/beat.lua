-- A member renews its leases. It learns the time, whether any have lapsed, and who is there.
local member, lease, name = ARGV[1], ARGV[2], ARGV[3]
local coordinator = redis.call('HGET', job, 'coordinator')
if not coordinator or redis.call('EXISTS', requests) == 0 then
  return {tostring(now()), 0, '', 0, 0}
end

for index = 4, #ARGV do
  redis.call('XCLAIM', requests, GROUP, member, 0, ARGV[index], 'JUSTID')
end
redis.call('ZADD', members, now() + lease, member)
redis.call('ZREMRANGEBYSCORE', members, '-inf', now())
keep(members)
local is_alive = tonumber(redis.call('ZSCORE', runs, name) or 0) > now()
local lapsed = redis.call('XPENDING', requests, GROUP, 'IDLE', math.floor(1000 * lease), '-', '+', 1)
return {tostring(now()), #lapsed, coordinator, is_alive and 1 or 0, redis.call('ZCARD', members)}
