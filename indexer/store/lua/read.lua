-- read: the counters that a query needs and, if they moved, the segments that they describe.
-- ARGV   1 token that the reader has, or '' for counters only; 2 manifest version that it has; 3.. terms
-- Reply  0 if the reader has the token, asked for no term, and no rebuild is switching. Otherwise
--        {{token, documents, tokens, seal, next sequence number, version, last merge}, {df...}}
--        and if the token moved, {manifest: name, entry...}, {small new blobs: field, bytes...}
if #ARGV == 2 then
  local token = call('HMGET', meta, 'token', 'seal')
  if token[1] == ARGV[1] and not token[2] then return 0 end
end
local state = call('HMGET', meta, 'token', 'documents', 'tokens', 'seal', 'next_seq', 'version', 'last_merge')
local reply = {state, get_all(df, ARGV, 3, #ARGV)}
if ARGV[1] == '' or ARGV[1] == state[1] then return reply end

local entries, inline, known, budget = call('HGETALL', manifest), {}, tonumber(ARGV[2]), 262144
for i = 1, #entries, 2 do
  local version, bytes, kills = string.match(entries[i + 1], '^%d+ (%d+) %x+ (%d+) (%d+)')
  local cost = version and bytes + 8 * kills
  if version and tonumber(version) > known and cost <= 65536 and cost <= budget then
    budget = budget - cost
    for _, field in ipairs({entries[i] .. ':0', entries[i] .. ':kills'}) do
      inline[#inline + 1] = field
      inline[#inline + 1] = call('HGET', blobs, field)
    end
  end
end
reply[3], reply[4] = entries, inline
return reply
