-- claim: reserve segments for a merge.
-- A merge relies on the deletions that it read. The claim is made only in a history that still holds them
-- all, and if Redis later goes back past one of them, the claim goes too, and with it the swap.
-- ARGV   1 output name, 2 lease in ms, 3 last merge seen, 4 and 5 name and entry of the newest segment seen,
--        6.. input names
-- Reply  1 claimed | 0 plan again
if call('HGET', claims, ARGV[1]) then return 1 end
if call('HGET', meta, 'last_merge') ~= ARGV[3] or call('HGET', manifest, ARGV[4]) ~= ARGV[5] then return 0 end
local held = table.concat(call('HGETALL', claims), ' ')
for i = 6, #ARGV do
  if string.find(held, ARGV[i], 1, true) then return 0 end
end
ignore_memory_limit()
call('HSET', claims, ARGV[1], digits(now_ms() + ARGV[2]) .. ' ' .. table.concat(ARGV, ' ', 6))
return 1
