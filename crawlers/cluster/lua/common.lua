-- This goes before each script of a run.
local job, requests, seen, results, rests, members, runs = unpack(KEYS)
local GROUP = 'members'
local KEEP_SECONDS = 3600  -- How long the keys outlast a coordinator that was killed.

local function now()
  local time = redis.call('TIME')
  return time[1] + time[2] / 1e6
end

local function keep(...)
  for _, key in ipairs({...}) do redis.call('EXPIRE', key, KEEP_SECONDS) end
end

-- A request is acknowledged together with its result, and only the first result counts.
-- The coordinator's own results are empty here, since it has them already.
local function finish(id, fingerprint, result)
  if redis.call('XACK', requests, GROUP, id) == 1 then
    redis.call('XDEL', requests, id)
    redis.call('SREM', seen, fingerprint)
    if result ~= '' then
      redis.call('XADD', results, '*', 'fingerprint', fingerprint, 'result', result)
    end
  end
end
