-- drop: remove a shard. Redis frees the memory in the background.
-- KEYS   the shard's
return redis.call('UNLINK', unpack(KEYS))
