#pragma once

#include "core/integers.hpp"
#include "sparsa/device/array.hpp"

namespace sparsa::detail {

/// Reads a contiguous int32 or int64 host array with a branch per access, for loops whose cost lies elsewhere. An array
/// without a type reads as 0, 1, 2, ..., like implicit ids.
class HostIndices {
 public:
  explicit HostIndices(const Array& array)
      : int32_data_(array.type() == Type::int32 ? array.data<int32_t>() : nullptr),
        int64_data_(array.type() == Type::int64 ? array.data<int64_t>() : nullptr) {}

  int64_t operator[](int64_t i) const {
    return int32_data_ != nullptr ? int32_data_[i] : int64_data_ != nullptr ? int64_data_[i] : i;
  }

 private:
  const int32_t* int32_data_;
  const int64_t* int64_data_;
};

}  // namespace sparsa::detail
