-- catalog: replace an index's entry if it is still the one that the caller saw.
-- KEYS   1 catalog
-- ARGV   1 index name, 2 expected entry, 3 new entry; '' stands for no entry
-- Reply  1 if the entry is now the new one, else 0
local stored = redis.call('HGET', KEYS[1], ARGV[1]) or ''
if stored ~= ARGV[2] and stored ~= ARGV[3] then return 0 end
if ARGV[3] == '' then redis.call('HDEL', KEYS[1], ARGV[1]) else redis.call('HSET', KEYS[1], ARGV[1], ARGV[3]) end
return 1
