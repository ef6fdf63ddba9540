// Scatters a contiguous array: to[positions[i]] = from[i]. Negative positions are skipped.
ITEM_KERNEL scatter(Items items, IN(Element) from, IN(Position) positions, OUT(Element) to) {
  FOR_EACH (i, items) {
    if (positions[i] >= 0) to[positions[i]] = from[i];
  }
}
