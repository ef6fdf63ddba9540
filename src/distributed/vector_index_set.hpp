#pragma once

#include <functional>

#include "device/program.hpp"

namespace sparsa::detail::distributed {

/// Maps a block index to the offset of its first element in a vector. Must also accept the block count, for the end.
using BlockOffsetFunction = std::function<int64_t(int64_t)>;

/// The result of deduplicating `input_keys`, which are below `bound`, as by numpy.unique.
struct UniqueKeys {
  UniqueKeys(const Array& input_keys, int64_t bound);

  Array keys;     ///< The distinct keys, ascending.
  Array inverse;  ///< For each input key, its index in `keys`.
  Array order;    ///< The permutation that sorts the input, stably.
  Array offsets;  ///< The start of each distinct key's run in `order`, followed by the end.
};

/// A list of indices into a rank's part of a vector, which may contain duplicates, with kernels to gather and scatter.
class VectorIndexSet {
 public:
  /// Lists all elements of `blocks`, in a vector of `vector_size` elements.
  VectorIndexSet(const std::vector<int64_t>& blocks, const BlockOffsetFunction& get_block_offset, int64_t vector_size,
                 const Device& device);

  [[nodiscard]] int64_t size() const { return indices_.size(); }
  [[nodiscard]] int64_t nbytes() const;

  /// packed[i] = vector[index i], queued on the stream of `packed`.
  void pack(const Array& vector, const Array& packed) const;

  /// vector[index i] += packed[i], queued on the stream of `vector`. Duplicates are added in list order.
  void scatter_add(const Array& packed, const Array& vector) const;

 private:
  struct Kernels {
    Kernel pack;
    Kernel scatter_add_unique;
    Kernel scatter_add_duplicates;
  };
  [[nodiscard]] const Kernels& get_kernels(const Array& vector) const;

  Array indices_;
  std::optional<UniqueKeys> duplicates_;  // nullopt if the indices are strictly ascending.
  KernelMemo<Type, Kernels> kernels_;
};

}  // namespace sparsa::detail::distributed
