-- track: a rebuild's hold on the shard that it copies. While the lease runs, commits note their ids in
-- `changed`; once sealed, they are refused.
-- ARGV   1 'start' | 'renew' | 'seal' | 'stop', 2 the rebuild's generation, 3 lease in ms,
--        4.. changed ids that the rebuild is about to copy
-- Reply  1 | 0 if the lease ran out or another rebuild took over, so that changes may have been missed
local now, action = now_ms(), ARGV[1]
local state = call('HMGET', meta, 'tracker', 'tracking')
if action == 'stop' then
  if state[1] == ARGV[2] then
    call('HDEL', meta, 'seal')
    call('HSET', meta, 'tracking', 0)
  end
  return 1
end
if action ~= 'start' and (state[1] ~= ARGV[2] or tonumber(state[2] or 0) <= now) then return 0 end
if action == 'start' then call('HDEL', meta, 'seal') end
ignore_memory_limit()
call('HSET', meta, 'tracker', ARGV[2], 'tracking', now + ARGV[3])
if action == 'seal' then call('HSET', meta, 'seal', ARGV[2]) end
each_chunk(4, #ARGV, function(from, to) call('HDEL', changed, unpack(ARGV, from, to)) end)
return 1
