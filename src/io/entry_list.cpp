#include "io/entry_list.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/parallel.hpp"
#include "device/context.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/host_indices.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail::io {
namespace {

/// Sets `is_paired` for each entry whose transposed entry is also in `listed`, by merging the sorted pattern with the
/// sorted pattern of the transpose. Calls `on_listed_pair` once per off-diagonal pair.
template <class Index, class T>
void mark_listed_pairs(const Matrix& listed, std::vector<char>& is_paired,
                       const std::function<void(int64_t, int64_t, bool)>& on_listed_pair) {
  struct SortedCursor {
    explicit SortedCursor(const Matrix& pattern) : sorted_pattern(sorted(pattern)) {}
    [[nodiscard]] std::pair<Index, Index> coordinates() const { return {rows[position], columns[position]}; }
    [[nodiscard]] int64_t entry_index() const { return HostIndices(sorted_pattern.ids())[position]; }

    Matrix sorted_pattern;
    const Index* rows = sorted_pattern.rows().data<Index>();
    const Index* columns = sorted_pattern.columns().data<Index>();
    int64_t position = 0;
  };
  const Matrix pattern = with_value_type(listed, Type::none);
  const T* values = listed.type() == Type::none ? nullptr : listed.values().data<T>();
  for (SortedCursor entries(pattern), transposed_entries(transposed(pattern));
       std::max(entries.position, transposed_entries.position) < listed.nnz();) {
    if (entries.coordinates() != transposed_entries.coordinates()) {
      ++(entries.coordinates() < transposed_entries.coordinates() ? entries : transposed_entries).position;
      continue;
    }
    const auto [row, column] = entries.coordinates();
    is_paired[entries.entry_index()] = 1;
    if (row < column)
      on_listed_pair(row, column,
                     values == nullptr || values[entries.entry_index()] == values[transposed_entries.entry_index()]);
    ++entries.position;
    ++transposed_entries.position;
  }
}

template <class T>
T compute_transposed_value(T value, EntryList::TransposedValue transposed_value) {
  if constexpr (is_complex(type_of<T>)) {
    if (transposed_value == EntryList::TransposedValue::conjugated) return std::conj(value);
  }
  return transposed_value == EntryList::TransposedValue::negated ? -value : value;
}

}  // namespace

GrowingArray::Mapping::~Mapping() {
  if (address != nullptr) munmap(address, bytes);
}

void GrowingArray::resize(int64_t size) {
  const int64_t required_bytes = size * size_of(type_);
  if (required_bytes > mapping_->bytes) {
    if (required_bytes > Device().info().memory_bytes)
      fail<OutOfMemory>("cpu cannot allocate {} bytes", required_bytes);
    const int64_t bytes = round_up(required_bytes + required_bytes / 2, 1 << 16);
    void* address = mapping_->address == nullptr ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                                 : mremap(mapping_->address, mapping_->bytes, bytes, MREMAP_MAYMOVE);
    if (address == MAP_FAILED) fail<OutOfMemory>("cpu cannot allocate {} bytes", bytes);
    if (bytes > 4 << 20) madvise(address, bytes, MADV_HUGEPAGE);
    mapping_->address = address;
    mapping_->bytes = bytes;
  }
  size_ = size;
}

Array GrowingArray::view() const {
  if (type_ == Type::none) return {};
  return Array::view({.address = {mapping_->address}, .type = type_, .size = size_, .owner = mapping_}, Device());
}

void EntryList::resize(int64_t size, int64_t max_index) {
  max_index_ = std::max(max_index_, max_index);
  for (GrowingArray* indices : {&rows_, &columns_}) {
    if (index_type_for(max_index_ + 1) > indices->type()) {
      GrowingArray wider(Type::int64);
      wider.resize(size_);
      convert(indices->view(), wider.view());
      *indices = wider;
    }
    indices->resize(size);
  }
  values_.resize(size);
  size_ = size;
}

void EntryList::set_entries(int64_t first, std::span<const int64_t> rows, std::span<const int64_t> columns,
                            const void* values) const {
  if (rows.empty()) return;
  dispatch(IndexTypes{}, rows_.type(), [&]<class Index>() {
    const auto narrow = [](int64_t index) { return static_cast<Index>(index); };
    std::ranges::transform(rows, rows_.view().data<Index>() + first, narrow);
    std::ranges::transform(columns, columns_.view().data<Index>() + first, narrow);
  });
  if (values_.type() == Type::none) return;
  const Array target = values_.view().slice(first, std::ssize(rows));
  std::memcpy(to_pointer(target.address()), values, target.nbytes());
}

template <class Index, class T>
void EntryList::add_typed_transposed_entries(TransposedValue transposed_value,
                                             const std::function<void(int64_t, int64_t, bool)>& on_listed_pair) {
  constexpr int64_t chunk_size = 1 << 16;
  const int64_t listed_count = size_;
  Index* rows = rows_.view().data<Index>();
  Index* columns = columns_.view().data<Index>();
  // In the usual case all entries lie in one triangle, so no pair can be listed and the search is skipped.
  std::vector<char> is_paired;
  if (!std::equal(rows, rows + listed_count, columns, std::less_equal()) &&
      !std::equal(rows, rows + listed_count, columns, std::greater_equal())) {
    is_paired.resize(listed_count);
    mark_listed_pairs<Index, T>(view_as_batch(), is_paired, on_listed_pair);
  }
  const auto for_each_unpaired = [&](int64_t chunk, const auto& visit) {
    for (int64_t i = chunk * chunk_size; i < std::min(listed_count, (chunk + 1) * chunk_size); ++i) {
      if (rows[i] != columns[i] && (is_paired.empty() || is_paired[i] == 0)) visit(i);
    }
  };
  const int64_t chunk_count = divide_up(listed_count, chunk_size);
  std::vector<int64_t> output_offsets(chunk_count + 1);
  parallel_for(chunk_count, [&](int64_t chunk) {
    int64_t count = 0;
    for_each_unpaired(chunk, [&](int64_t /*entry_index*/) { ++count; });
    output_offsets[chunk] = count;
  });
  std::exclusive_scan(output_offsets.begin(), output_offsets.end(), output_offsets.begin(), listed_count);

  resize(output_offsets.back(), 0);
  rows = rows_.view().data<Index>();
  columns = columns_.view().data<Index>();
  T* values = values_.type() == Type::none ? nullptr : values_.view().data<T>();
  parallel_for(chunk_count, [&](int64_t chunk) {
    int64_t position = output_offsets[chunk];
    for_each_unpaired(chunk, [&](int64_t i) {
      rows[position] = columns[i];
      columns[position] = rows[i];
      if (values != nullptr) values[position] = compute_transposed_value(values[i], transposed_value);
      ++position;
    });
  });
}

void EntryList::add_transposed_entries(TransposedValue transposed_value,
                                       const std::function<void(int64_t, int64_t, bool)>& on_listed_pair) {
  dispatch(IndexTypes{}, rows_.type(), [&]<class Index>() {
    dispatch(ValueTypes{}, values_.type() == Type::none ? Type::int32 : values_.type(),
             [&]<class T>() { add_typed_transposed_entries<Index, T>(transposed_value, on_listed_pair); });
  });
}

Matrix EntryList::view_as_coo(Shape shape) const {
  return Matrix::coo(shape, rows_.view(), columns_.view(), values_.view(), Validation::skip);
}

}  // namespace sparsa::detail::io
