-- denied: which of the commands that an index needs this user may not run. It writes nothing.
-- KEYS   1 any key of an index, present or not
-- Reply  {command...}
local denied, key = {}, KEYS[1]
for _, command in ipairs({
  {'EXISTS', key}, {'HGET', key, ''}, {'HMGET', key, ''}, {'HGETALL', key}, {'HSCAN', key, '0'}, {'HLEN', key},
  {'HSTRLEN', key, ''}, {'HSET', key, '', ''}, {'HDEL', key, ''}, {'UNLINK', key}, {'TIME'}, {'EVALSHA', '', '0'},
}) do
  if not redis.acl_check_cmd(unpack(command)) then denied[#denied + 1] = command[1] end
end
return denied
