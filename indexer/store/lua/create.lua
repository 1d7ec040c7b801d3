-- create: make the keys of an empty shard. No other script creates a key.
-- KEYS   the shard's
-- ARGV   1 first token
-- Retry  Safe: an existing shard is left alone.
if redis.call('EXISTS', unpack(KEYS)) > 0 then return 0 end
for i = 1, #KEYS do redis.call('HSET', KEYS[i], '', '') end
redis.call('HSET', KEYS[1], 'token', ARGV[1], 'documents', 0, 'tokens', 0, 'next_seq', 1, 'version', 0,
  'last_merge', '', 'reject_bytes', 0)
return 1
