-- lookup: the stored offsets and records that a batch is planned against.
-- ARGV   1 number of partitions; 2.. the partitions, then document ids
-- Reply  {{next sequence number, seal, bytes of rejects}, {offset...}, {record...}}
local last_partition = 1 + ARGV[1]
return {
  call('HMGET', meta, 'next_seq', 'seal', 'reject_bytes'),
  get_all(offsets, ARGV, 2, last_partition),
  get_all(docs, ARGV, last_partition + 1, #ARGV),
}
