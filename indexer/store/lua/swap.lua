-- swap: replace a merge's inputs with its output. No counter changes.
-- ARGV   1 output name, 2 its first sequence number, 3 its entry or '' if nothing is left, 4 its chunks,
--        5 its deletions or '', 6.. input names
-- Reply  1 swapped, now or before | 0 refused
local name = ARGV[1]
local state = call('HMGET', meta, 'token', 'version', 'last_merge')
if state[3] == name or call('HGET', manifest, name) then return 1 end
if not call('HGET', claims, name) then return 0 end
for i = 6, #ARGV do
  if not call('HGET', manifest, ARGV[i]) then return 0 end
end
for chunk = 0, ARGV[4] - 1 do
  if call('HSTRLEN', blobs, name .. ':' .. digits(chunk)) == 0 then return 0 end
end

call('HDEL', claims, name)
for i = 6, #ARGV do
  call('HDEL', manifest, ARGV[i])
  remove_blobs(ARGV[i])
end
local token, version = string.sub(redis.sha1hex(state[1] .. name), 1, 20), state[2] + 1
if ARGV[3] ~= '' then call('HSET', manifest, name, table.concat({ARGV[2], digits(version), token, ARGV[3]}, ' ')) end
if ARGV[5] ~= '' then call('HSET', blobs, name .. ':kills', ARGV[5]) end
call('HSET', meta, 'token', token, 'version', version, 'last_merge', name)
return 1
