-- sizes: how much a shard holds, at one instant.
-- Reply  {{documents, tokens}, {fields of each key, less the sentinel}, {manifest: name, entry...}}
local sizes = {}
for i, key in ipairs(KEYS) do sizes[i] = call('HLEN', key) - 1 end
return {call('HMGET', meta, 'documents', 'tokens'), sizes, call('HGETALL', manifest)}
