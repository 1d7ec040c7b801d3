-- release: end one claim and every expired one, with whatever they uploaded. A swap ends its own claim in
-- the step that makes its output live, so no claimed name is ever in the manifest.
-- ARGV   1 output name, or ''
-- Reply  the claims that stand: {'deadline input...', ...}
local now, held, standing = now_ms(), call('HGETALL', claims), {}
for i = 1, #held, 2 do
  if held[i] ~= '' then
    if held[i] == ARGV[1] or tonumber(string.match(held[i + 1], '^%d+')) <= now then
      call('HDEL', claims, held[i])
      remove_blobs(held[i])
    else
      standing[#standing + 1] = held[i + 1]
    end
  end
end
return standing
