-- catalog: replace some entries together, if each is still the one that the caller saw.
-- KEYS   1 catalog
-- ARGV   for each entry: its name, the expected value, the new value; '' stands for no entry
-- Reply  1 if the entries are now the new ones, else 0
local as_expected, as_wanted = true, true
for i = 1, #ARGV, 3 do
  local stored = redis.call('HGET', KEYS[1], ARGV[i]) or ''
  as_expected, as_wanted = as_expected and stored == ARGV[i + 1], as_wanted and stored == ARGV[i + 2]
end
if not as_expected and not as_wanted then return 0 end
redis.call('HDEL', KEYS[1], '') -- passes maxmemory: dropping an index must work when Redis is full
for i = 1, #ARGV, 3 do
  if ARGV[i + 2] == '' then redis.call('HDEL', KEYS[1], ARGV[i]) else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2]) end
end
return 1
