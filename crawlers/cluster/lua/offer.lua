-- The coordinator drops the results that it has taken in, and pushes each request that is neither out
-- nor answered among the rest.
local taken_up_to = ARGV[1]
if redis.call('EXISTS', requests) == 0 then return end

for _, result in ipairs(redis.call('XRANGE', results, '-', taken_up_to)) do
  redis.call('XDEL', results, result[1])
end
local answered = {}
for _, result in ipairs(redis.call('XRANGE', results, '-', '+')) do
  answered[result[2][2]] = true
end
for index = 2, #ARGV, 2 do
  if not answered[ARGV[index]] and redis.call('SADD', seen, ARGV[index]) == 1 then
    redis.call('XADD', requests, '*', 'fingerprint', ARGV[index], 'task', ARGV[index + 1])
  end
end
keep(seen)
