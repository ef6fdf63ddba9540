// The memory order of codes and values. Each lane processes `width` consecutive slots. Memory holds one packet of
// `packet` slots from each lane in round-robin order, so that the lanes' vector loads coalesce. With 2 lanes, a width
// of 4 and packets of 2:
//
//   slots:    | 0 1 2 3 | 4 5 6 7 |      memory:   | 0 1 | 4 5 | 2 3 | 6 7 |
//
// Returns the memory index of slot `k` of `global_lane`, which counts lanes from the start of the array. `lanes` and
// `packet` are powers of two.
FUNCTION Long interleave_index(Long global_lane, Long k, Long lanes, Long width, Long packet) {
  const Long lane = global_lane & (lanes - 1);
  return (global_lane - lane) * width + (k & -packet) * lanes + lane * packet + (k & (packet - 1));
}
