-- commit: change documents, counters, segments, rejects and offsets in one step.
-- ARGV   1 plan (JSON; see Shard.commit), 2 terms (JSON), 3 their df changes (JSON),
--        4 the stamp of each id's old record, zeros where there was none,
--        5.. id and record of each write, the ids to remove, then the arguments of the plan's edits
-- Reply  'done' | 'repeat' | 'sealed' | 'offsets' | 'records' | 'rejects'; only 'done' wrote
-- Retry  Safe: a writer numbers its commits, and one that is not above its last is a repeat.
-- Cost   Linear in the batch. Every check precedes the first write, because Redis does not roll back.
local STAMP, NO_STAMP = 12, string.rep('\0', 12)
local plan, terms, changes = cjson.decode(ARGV[1]), cjson.decode(ARGV[2]), cjson.decode(ARGV[3])
local state = call('HMGET', meta, 'token', 'documents', 'tokens', 'next_seq', 'version', 'seal', 'tracking',
  'reject_bytes')
local now, first_seq, version = now_ms(), tonumber(state[4]), state[5] + 1
local last_record = 4 + 2 * plan.written
local last_id = last_record + plan.removed

local function all_ids()
  local ids = {}
  for i = 5, last_record, 2 do ids[#ids + 1] = ARGV[i] end
  for i = last_record + 1, last_id do ids[#ids + 1] = ARGV[i] end
  return ids
end

-- 1. Check.
local last_commit = call('HGET', writers, plan.writer)
if last_commit and tonumber(string.match(last_commit, '^%d+')) >= plan.number then
  ignore_memory_limit()
  call('HSET', writers, plan.writer, last_commit) -- a write, so that WAIT on this connection covers the commit
  return 'repeat'
end
if state[6] then return 'sealed' end
for _, move in ipairs(plan.offsets) do
  if (call('HGET', offsets, move[1]) or '') ~= move[2] then return 'offsets' end
end
if call('HGET', docs, '') ~= plan.token then -- else no commit has come since the lookup
  local ids = all_ids()
  local records = get_all(docs, ids, 1, #ids)
  for i = 1, #ids do
    local stamp = records[i] and string.sub(records[i], 1, STAMP) or NO_STAMP
    if stamp ~= string.sub(ARGV[4], STAMP * (i - 1) + 1, STAMP * i) then return 'records' end
  end
end
local reject_bytes, new_rejects = tonumber(state[8]), 0
for _, reject in ipairs(plan.rejects) do -- {field, new size}
  local size = call('HSTRLEN', rejects, reject[1])
  reject_bytes = reject_bytes + reject[2] - size
  if size == 0 and reject[2] > 0 then new_rejects = new_rejects + 1 end
end
if new_rejects > 0 then
  local total = call('HLEN', rejects) - 1 + new_rejects
  if total > plan.max_rejects or reject_bytes > plan.max_reject_bytes then return 'rejects' end
end
-- A user who may add but not remove must fail here, not halfway.
if redis.acl_check_cmd and not redis.acl_check_cmd('HDEL', docs, '') then call('HDEL', meta, 'denied') end

-- 2. Write. A full Redis refuses the first write or none.
if not plan.grows then ignore_memory_limit() end
call('HSET', writers, plan.writer, digits(plan.number) .. ' ' .. digits(now))

if plan.first_seq ~= first_seq then -- the records begin with the writer's guess, which is usually right
  local base = ''
  for byte = 0, 5 do base = string.char(math.floor(first_seq / 256 ^ byte) % 256) .. base end
  for i = 6, last_record, 2 do ARGV[i] = base .. string.sub(ARGV[i], 7) end
end
each_chunk(5, last_record, function(from, to) call('HSET', docs, unpack(ARGV, from, to)) end)
each_chunk(last_record + 1, last_id, function(from, to) call('HDEL', docs, unpack(ARGV, from, to)) end)

local counts = {}
each_chunk(1, #terms, function(from, to)
  local old, kept, zeroes = call('HMGET', df, unpack(terms, from, to)), 0, {}
  for i = from, to do
    local count = (old[i - from + 1] or 0) + changes[i]
    if count == 0 then
      zeroes[#zeroes + 1] = terms[i]
    else
      counts[kept + 1], counts[kept + 2], kept = terms[i], count, kept + 2
    end
  end
  if kept > 0 then call('HSET', df, unpack(counts, 1, kept)) end
  if #zeroes > 0 then call('HDEL', df, unpack(zeroes)) end
end)

local cursor = last_id
for _, edit in ipairs(plan.edits) do -- {command, key's place in KEYS, number of arguments}
  each_chunk(cursor + 1, cursor + edit[3], function(from, to) call(edit[1], KEYS[edit[2]], unpack(ARGV, from, to)) end)
  cursor = cursor + edit[3]
end
for _, move in ipairs(plan.offsets) do call('HSET', offsets, move[1], move[3]) end
if state[7] and tonumber(state[7]) > now then
  for _, id in ipairs(all_ids()) do call('HSET', changed, id, '') end
end

local token = string.sub(redis.sha1hex(state[1] .. plan.writer .. digits(plan.number)), 1, 20)
if plan.span > 0 then
  call('HSET', manifest, plan.segment, table.concat({digits(first_seq), digits(version), token, plan.entry}, ' '))
end
call('HSET', docs, '', token)
call('HSET', meta, 'token', token, 'documents', state[2] + plan.documents, 'tokens', state[3] + plan.tokens,
  'next_seq', first_seq + plan.span, 'version', version, 'reject_bytes', reject_bytes)
return 'done'
