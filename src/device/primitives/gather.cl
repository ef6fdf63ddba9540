// Gathers from a strided array into a contiguous one: to[i] = from[positions[i]].
ITEM_KERNEL gather(Items items, IN(Element) from, Long stride, IN(Position) positions, OUT(Element) to) {
  FOR_EACH (i, items) {
    to[i] = from[positions[i] * stride];
  }
}
