-- Begins every script that works on a shard. Readers declare only the first four keys.
-- Reply  nil if a key is missing. Keys carry their generation in their name and a sentinel field that keeps
--        them from vanishing when empty, so the shard was dropped, replaced or evicted.
local meta, df, manifest, blobs, docs, offsets, rejects, tombstones, writers, claims, changed = unpack(KEYS)
local call = redis.call
if call('EXISTS', unpack(KEYS)) ~= #KEYS then return false end

-- unpack() fails at 8,000 values. Even, so that no field is parted from its value.
local CHUNK = 500

local function each_chunk(first, last, action)
  for from = first, last, CHUNK do action(from, math.min(from + CHUNK - 1, last)) end
end

local function get_all(key, fields, first, last)
  if last >= first and last - first < CHUNK then return call('HMGET', key, unpack(fields, first, last)) end
  local values = {}
  each_chunk(first, last, function(from, to)
    local some = call('HMGET', key, unpack(fields, from, to))
    for i = 1, #some do values[from - first + i] = some[i] end
  end)
  return values
end

local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- tostring() keeps only 14 digits.
local function digits(number) return string.format('%d', number) end

-- Redis checks maxmemory only at a script's first write, and never refuses a removal.
local function ignore_memory_limit() call('HDEL', meta, 'no such field') end

-- A segment's chunks are numbered from 0 with no gaps.
local function remove_blobs(name)
  local chunk = 0
  while call('HDEL', blobs, name .. ':' .. digits(chunk)) == 1 do chunk = chunk + 1 end
  call('HDEL', blobs, name .. ':kills')
end

