-- upload: store one chunk of a merge's output. Only a claimed merge may, so `release` finds every chunk.
-- ARGV   1 output name, 2 chunk number, 3 bytes
-- Reply  1 stored | 0 the claim or the chunk before is gone
if not call('HGET', claims, ARGV[1]) then return 0 end
if ARGV[2] ~= '0' and call('HSTRLEN', blobs, ARGV[1] .. ':' .. digits(ARGV[2] - 1)) == 0 then return 0 end
ignore_memory_limit() -- merges are how memory is given back
call('HSET', blobs, ARGV[1] .. ':' .. ARGV[2], ARGV[3])
return 1
