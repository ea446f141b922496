-- The coordinator says that its run is alive. Whatever Redis lacks of the run is made anew.
local name, coordinator, config, lease = ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local is_new = config ~= ''
if is_new then
  redis.call('HSET', job, 'coordinator', coordinator, 'config', config)
end
if redis.call('EXISTS', requests) == 0 then
  redis.call('DEL', seen)
  redis.call('XGROUP', 'CREATE', requests, GROUP, 0, 'MKSTREAM')
  is_new = true
elseif is_new then
  -- A resumed run need not wait out the leases of the coordinator that was killed.
  for _, held in ipairs(redis.call('XPENDING', requests, GROUP, '-', '+', 100000, 'coordinator')) do
    redis.call('XCLAIM', requests, GROUP, 'coordinator', 0, held[1], 'TIME', 0, 'JUSTID')
  end
end

redis.call('ZREMRANGEBYSCORE', runs, '-inf', now() - KEEP_SECONDS)
redis.call('ZADD', runs, now() + lease, name)
keep(job, requests, seen, results, rests, members, runs)
return is_new and 1 or 0
