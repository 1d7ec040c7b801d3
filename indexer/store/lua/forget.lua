-- forget: one page of housekeeping. Drops writers from which no retry can still come, and what a dead
-- rebuild was tracking.
-- ARGV   1 cursor, 2 how long a writer is remembered in ms
-- Reply  the next cursor
local now, page = now_ms(), call('HSCAN', writers, ARGV[1], 'COUNT', 1000)
for i = 1, #page[2], 2 do
  local last_seen = string.match(page[2][i + 1], '%d+$')
  if last_seen and last_seen + ARGV[2] <= now then call('HDEL', writers, page[2][i]) end
end
local tracking = call('HGET', meta, 'tracking')
if tracking and tonumber(tracking) <= now then
  call('HDEL', meta, 'tracking')
  call('UNLINK', changed)
  call('HSET', changed, '', '')
end
return page[1]
