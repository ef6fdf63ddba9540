// Element-wise type conversion between strided arrays. Strides are in elements.
ITEM_KERNEL convert_elements(Items items, IN(From) from, Long from_stride, OUT(To) to, Long to_stride) {
  FOR_EACH (i, items) {
    to[i * to_stride] = CONVERT(To, From, from[i * from_stride]);
  }
}
