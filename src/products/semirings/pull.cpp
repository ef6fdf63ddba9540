#include "products/semirings/pull.hpp"

#include "device/primitives/primitives.hpp"
#include "formats/derived_cache.hpp"
#include "products/plan/plan_state.hpp"

namespace sparsa::detail::semiring_products {
namespace {

/// Calls `multiply` with a Product that carries the semiring's code. The product kernels use one type for x and y, so
/// if their types differ, both are passed as bit patterns in a common storage type.
template <class Multiply>
void pull_all_on_gpu(const TypedSemiring& semiring, const Array& x, const Array& y, const Multiply& multiply) {
  const Device& device = y.device();
  const int64_t element_size = std::max<int64_t>({size_of(x.type()), size_of(y.type()), 4});
  const Type storage_type = size_of(y.type()) == element_size ? y.type()
                            : element_size == 4               ? Type::int32
                                                              : Type::int64;
  const Type value_type = semiring.value_type() == Type::none ? Type::int32 : semiring.value_type();
  DeviceCode code;
  semiring.monoid().define_device_functions(code, storage_type);
  code.define("semiring_term", {value_type, storage_type},
              {bit_cast_to_storage(semiring.build_term(parameter(0, value_type),
                                                       bit_cast_from_storage(parameter(1, storage_type), x.type())),
                                   storage_type)});

  const Array operands = size_of(x.type()) == element_size
                             ? reinterpret_elements(x, storage_type)
                             : tabulate(bit_cast_to_storage(load(x, item()), storage_type), x.size(), device);
  const Array sums = y.type() == storage_type ? y : Array::uninitialized(storage_type, y.size(), device);
  multiply(Product{1, operands, 0, sums, false, {&code, semiring.value_type() != Type::none}});
  if (y.type() != storage_type)
    Loop().store(y, item(), bit_cast_from_storage(load(sums, item()), y.type())).run(device, y.size());
}

}  // namespace

void pull_all(const TypedSemiring& semiring, const Matrix& a, const Array& x, const Array& y) {
  if (y.size() == 0) return;
  const auto& rows = a.derived().get<direct_products::DirectProduct>(a, y.device());
  if (y.device().backend() != Backend::cpu) {
    return pull_all_on_gpu(semiring, x, y,
                           [&](const Product& product) { rows.multiply(a.values(), product, Method::balanced); });
  }
  const Array sums = y.stride() == 1 ? y : Array::uninitialized(y.type(), y.size());
  pull_all_on_cpu(semiring, rows, a.values(), x, sums);
  if (y.stride() != 1) convert(sums, y);
}

void pull_all(const TypedSemiring& semiring, const Plan& a, const Array& x, const Array& y) {
  if (y.size() == 0) return;
  if (y.device().backend() == Backend::cpu) return pull_all(semiring, a.state().get_csr(a), x, y);
  pull_all_on_gpu(semiring, x, y,
                  [&](const Product& product) { a.state().get_packed(a, y.device()).multiply(product); });
}

DeferredCount pull_masked(const MaskedPullArguments& arguments) {
  const auto& [semiring, offsets, is_selected, term, y] = arguments;
  const Device& device = y.device();
  if (device.backend() == Backend::cpu) return pull_masked_on_cpu(arguments);
  const Type storage_type = semiring.type() == Type::boolean ? Type::int32 : semiring.type();
  DeviceCode code;
  semiring.monoid().define_device_functions(code, storage_type);
  code.define("is_selected", {Type::int64}, {cast<bool>(is_selected)});
  code.define("term", {Type::int64}, {bit_cast_to_storage(term, storage_type)});
  const int group_size = limit_independent_warps(device, 8) * warp_size;
  const Kernel kernel = code.kernel(device, kernels::pull, "pull_masked",
                                    {{"GROUP_SIZE", group_size},
                                     {"RESIDENT_GROUPS", 6},
                                     {"BATCH_SIZE", 2},
                                     {"MAX_THREAD_ENTRIES", 32},
                                     {"CAN_EXIT_EARLY", semiring.can_exit_early()}},
                                    {{"Scalar", storage_type}, {"Result", y.type()}, {"Offset", offsets.type()}});
  // Each group ends with an atomic add on the same counter, so the group count is limited.
  const int64_t group_count = std::min(divide_up(y.size(), group_size), int64_t{6} * device.info().compute_units);
  const auto counter = std::make_shared<const DeviceCounter>(device);
  kernel.launch_with(code.arguments(), device, {group_count, group_size}, y.size(), offsets, y, counter->counters(),
                     counter->pinned_slot(), counter->tag());
  return {counter, y.size()};
}

}  // namespace sparsa::detail::semiring_products
