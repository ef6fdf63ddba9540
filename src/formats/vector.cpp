#include "sparsa/formats/vector.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"
#include "formats/checks.hpp"
#include "formats/vector_storage.hpp"

namespace sparsa {
namespace detail {
namespace formats {
namespace {

void check_size(int64_t size) {
  if (size < 0) fail("Vector: size must be >= 0, got {}", size);
}

void check_index(int64_t index, int64_t size) {
  if (index < 0 || index >= size) fail("Vector: index must be in [0, {1}), got {0}", index, size);
}

Scalar validate_fill(Scalar fill, Type type) {
  if (!is_value(type) && !is_unsigned(type) && type != Type::boolean)
    fail("Vector: the element type {} is not supported", name_of(type));
  return convert_scalar(fill, type, "the fill");
}

}  // namespace
}  // namespace formats

Function differs_from(Scalar number, Type type) {
  return [&](const Expression& element) { return differs(element, constant(number, type)); };
}

VectorStorage VectorStorage::trimmed() const {
  VectorStorage result = *this;
  if (!is_sparse()) return result;
  const int64_t entry_count = count.get();
  result.indices = indices.slice(0, entry_count);
  result.values = values.slice(0, entry_count);
  result.count = entry_count;
  return result;
}

VectorStorage VectorStorage::sorted() const {
  VectorStorage result = trimmed();
  if (const int64_t entry_count = result.indices.size(); !is_sorted && entry_count > 1) {
    const SortResult order =
        sort({.keys = result.indices, .max_key = size - 1, .order_type = index_type_for(entry_count)});
    result.indices = order.keys;
    result.values = tabulate(load(values, load(order.payloads[0], item())), entry_count, device());
  }
  result.is_sorted = true;
  return result;
}

Array VectorStorage::elements() const {
  if (!is_sparse()) return values;
  Array dense = tabulate(fill_constant(), size, device());
  Loop().store(dense, load(indices, item()), load(values, item())).run(device(), count);
  return dense;
}

Expression VectorStorage::at(const Expression& index) const {
  if (!is_sparse()) return load(values, index);
  const VectorStorage sparse_storage = sorted();
  if (sparse_storage.indices.size() == 0) return fill_constant();
  const Expression offset = find_lower_bound(sparse_storage.indices, index, sparse_storage.indices.size() - 1);
  return select(load(sparse_storage.indices, offset) == index, load(sparse_storage.values, offset), fill_constant());
}

int64_t VectorStorage::count_where(const Function& condition) const {
  const int64_t stored_count = is_sparse() ? count.get() : size;
  const int64_t match_count = Loop().filter(condition(load(values, item()))).run(device(), stored_count).get();
  return stored_count < size && evaluate(condition(fill_constant()), device()).as<bool>()
             ? match_count + size - stored_count
             : match_count;
}

VectorStorage VectorStorage::extract_sparse(const Function& condition, Scalar new_fill, int64_t max_count) const {
  const bool scans_stored_only = is_sparse() && !evaluate(condition(fill_constant()), device()).as<bool>();
  const DeferredCount item_count = scans_stored_only ? count : size;
  const Expression element = load(scans_stored_only ? values : elements(), item());
  VectorStorage result{
      size, new_fill, Array::uninitialized(type(), std::min(max_count, item_count.upper_bound()), device()),
      Array::uninitialized(index_type_for(size), std::min(max_count, item_count.upper_bound()), device())};
  if (max_count == 0) return result;
  const DeferredCount selected_count =
      Loop()
          .filter(condition(element))
          .compact_into(result.indices, scans_stored_only ? load(indices, item()) : item())
          .compact_into(result.values, element)
          .run(device(), item_count);
  result.count = selected_count.clamp_bound(max_count);
  return result;
}

}  // namespace detail

using detail::constant;
using detail::item;
using detail::load;
using detail::VectorStorage;

Vector::Vector(VectorStorage storage) : storage_(std::make_shared<VectorStorage>(std::move(storage))) {}

Vector::Vector(const Array& elements, Scalar fill)
    : Vector(VectorStorage{elements.size(), detail::formats::validate_fill(fill, elements.type()), elements}) {}

Vector Vector::filled(std::int64_t size, Scalar fill, Type type, const Device& device) {
  return Vector(detail::tabulate(constant(detail::formats::validate_fill(fill, type), type), size, device), fill);
}

Vector Vector::sparse(std::int64_t size, const Array& indices, const Array& values, Scalar fill) {
  detail::formats::check_size(size);
  if (indices.size() != values.size())
    detail::fail("sparse: there are {} indices for {} values", indices.size(), values.size());
  const Device& device = values.device();
  const Array valid_indices = detail::validate_indices(indices, device, size, "sparse: the list of indices");
  const VectorStorage storage =
      VectorStorage{size, detail::formats::validate_fill(fill, values.type()),
                    detail::tabulate(load(values, item()), values.size(), device),
                    detail::converted(valid_indices, index_type_for(size)), valid_indices.size()}
          .sorted();
  if (valid_indices.size() > 1) {
    const Array duplicates = Array::uninitialized(storage.indices.type(), valid_indices.size(), device);
    const Expression index = load(storage.indices, item());
    const detail::DeferredCount duplicate_count = detail::Loop()
                                                      .filter(index == load(storage.indices, item() + 1))
                                                      .compact_into(duplicates, index)
                                                      .run(device, valid_indices.size() - 1);
    if (duplicate_count.get() > 0)
      detail::fail("sparse: the index {} is listed twice", detail::read_index(duplicates, 0));
  }
  device.synchronize();  // The caller may modify or free its arrays after the return.
  return Vector(storage);
}

Vector Vector::single(std::int64_t size, std::int64_t index, Scalar value, Scalar fill, Type type,
                      const Device& device) {
  detail::formats::check_index(index, size);
  fill = detail::formats::validate_fill(fill, type);
  value = detail::convert_scalar(value, type, "single: the value");
  const bool is_entry = value != fill && !std::isnan(fill.as<double>());
  VectorStorage storage{
      size,     fill, Array::uninitialized(type, 1, device), Array::uninitialized(index_type_for(size), 1, device), 1,
      is_entry, true};
  detail::Loop()
      .store(storage.indices, item(), index)
      .store(storage.values, item(), constant(value, type))
      .run(device, 1);
  return Vector(std::move(storage));
}

std::int64_t Vector::size() const { return storage_->size; }
Type Vector::type() const { return storage_->type(); }
const Device& Vector::device() const { return storage_->device(); }
Scalar Vector::fill() const { return storage_->fill; }
bool Vector::is_sparse() const { return storage_->is_sparse(); }

Scalar Vector::operator[](std::int64_t index) const {
  detail::formats::check_index(index, size());
  if (!is_sparse()) return detail::read_element(storage_->values, index);
  return detail::read_element(detail::tabulate(storage_->at(index), 1, device()), 0);
}

Vector::Entries Vector::entries() const {
  const Function is_entry = detail::differs_from(fill(), type());
  const VectorStorage sparse_storage =
      storage_->extract_sparse(is_entry, fill(), storage_->count_where(is_entry)).sorted();
  return {sparse_storage.indices, sparse_storage.values};
}

Array Vector::array() {
  // Write only if needed, because other threads may be reading a vector that is already dense.
  if (is_sparse() || storage_->is_count_exact) *storage_ = {size(), fill(), storage_->elements()};
  return storage_->values;
}

Vector Vector::copy(const Device& device) const {
  VectorStorage result = storage_->trimmed();
  result.values = result.values.copy(device);
  result.indices = result.indices.to(device);
  if (!is_sparse()) result = {size(), fill(), result.values};
  return Vector(std::move(result));
}

Vector Vector::to_dense() const {
  return Vector(is_sparse() ? storage_->elements() : detail::converted(storage_->values, type()), fill());
}

Vector Vector::to_sparse() const {
  // A zero whose sign differs from the fill's is stored explicitly: 1 / x distinguishes -0 from +0.
  const Function is_stored = [&](const Expression& element) {
    const Expression is_entry = detail::differs_from(fill(), type())(element);
    return is_floating(type()) ? is_entry || (element == 0 && 1 / element != 1 / storage_->fill_constant()) : is_entry;
  };
  return Vector(storage_->extract_sparse(is_stored, fill(), storage_->count_where(is_stored)));
}

}  // namespace sparsa
