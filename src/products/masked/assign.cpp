// The operations that modify a vector in place: assign and update.
#include "core/fail.hpp"
#include "expressions/typed_monoid.hpp"
#include "products/masked/iteration_domain.hpp"
#include "sparsa/products/masked.hpp"

namespace sparsa {
namespace detail::masked_operations {
namespace {

/// Checks `operand` against `r`. Returns a copy if it overlaps r at different indices, where a write to r could change
/// an element that is still to be read. Otherwise returns `operand` itself.
Vector copy_if_aliased(const Vector& r, const Vector& operand, std::string_view operation) {
  check_same_size_and_device(operation, r, operand);
  if (r.is_sparse() || operand.is_sparse()) return operand;
  const Array& a = r.storage().values;
  const Array& b = operand.storage().values;
  return !is_same_view(a, b) && a.overlaps(b) ? operand.to_dense() : operand;
}

/// One pass that modifies `r` at the stored entries of `candidates`, or at any index if `candidates` is null.
class InPlaceVectorPass {
 public:
  InPlaceVectorPass(Vector& r, const Vector* candidates, std::string_view operation)
      : r_(r),
        domain_(candidates == nullptr ? IterationDomain::all(r)
                : r.is_sparse()       ? IterationDomain::cover(std::array{r, *candidates})
                                      : IterationDomain::cover(*candidates)) {
    const Array& values = r.storage().values;
    if (values.read_only() || values.stride() == 0) fail("{}: the output vector is read-only", operation);
    // A pass over all indices converts r to dense storage.
    if (r.is_sparse() && !domain_.is_sparse()) std::ignore = r.array();
  }

  [[nodiscard]] const IterationDomain& domain() const { return domain_; }

  /// Runs `loop`, and in the same pass sets r to `value` where `condition` holds. `old_value` is r's current element.
  /// Returns the loop's count of kept items. Sparse arrays are immutable, so a sparse r gets new storage.
  DeferredCount run(Loop loop, const Expression& old_value, const Expression& value, const Expression& condition) {
    VectorStorage& storage = r_.storage();
    const Device device = r_.device();
    if (!storage.is_sparse()) {
      storage.is_count_exact = false;
      return loop.store(storage.values, domain_.index(), value, condition).run(device, domain_.count());
    }
    VectorStorage new_storage = domain_.tabulate_vector(select(condition, value, old_value), storage.fill, device);
    DeferredCount kept_count = loop.run(device, domain_.count());
    storage = std::move(new_storage);
    return kept_count;
  }

 private:
  Vector& r_;
  IterationDomain domain_;
};

template <class ValueLoader>
void assign_where(Vector& r, const Mask& mask, const Function& op, const ValueLoader& load_value) {
  const Vector mask_vector = copy_if_aliased(r, mask.vector, "assign");
  const bool skips_fill = mask_vector.is_sparse() &&
                          !evaluate(mask.where(mask_vector.storage().fill_constant()), r.device()).template as<bool>();
  InPlaceVectorPass pass(r, skips_fill ? &mask_vector : nullptr, "assign");
  const IterationDomain& domain = pass.domain();
  const Expression old_value = domain.element(r);
  pass.run({}, old_value, cast_for_store(op(old_value, load_value(domain)), r.type(), "assign"),
           mask.where(domain.element(mask_vector)));
}

}  // namespace
}  // namespace detail::masked_operations

void assign(Vector& r, Scalar value, const Mask& mask, const Function& op) {
  using namespace detail::masked_operations;
  assign_where(r, mask, op, [&](const IterationDomain& /*domain*/) { return Expression(value); });
}

void assign(Vector& r, const Vector& values, const Mask& mask, const Function& op) {
  using namespace detail::masked_operations;
  const Vector source = copy_if_aliased(r, values, "assign");
  assign_where(r, mask, op, [&](const IterationDomain& domain) { return domain.element(source); });
}

Changes update(Vector& r, const Vector& values, const Function& op) {
  using namespace detail::masked_operations;
  const Vector source = copy_if_aliased(r, values, "update");
  const bool skips_fill = source.is_sparse() && promote(r.type(), source.type()) == r.type() &&
                          detail::find_right_identity(op, r.type()) == source.fill();
  InPlaceVectorPass pass(r, skips_fill ? &source : nullptr, "update");
  const IterationDomain& domain = pass.domain();
  const Expression old_value = domain.element(r);
  const Expression value = detail::cast_for_store(op(old_value, domain.element(source)), r.type(), "update");
  const Expression has_changed = detail::differs(value, old_value);

  const auto allocate_list = [&](Type type) {
    return Array::uninitialized(type, domain.count().upper_bound(), r.device());
  };
  detail::VectorStorage where{r.size(), false, allocate_list(Type::boolean), allocate_list(index_type_for(r.size())),
                              {},       true};
  detail::VectorStorage changed{
      r.size(), detail::convert_scalar(source.fill().fits(r.type()) ? source.fill() : r.fill(), r.type(), "the fill"),
      allocate_list(r.type()), where.indices};
  detail::Loop loop;
  loop.filter(has_changed)
      .compact_into(where.indices, domain.index())
      .compact_into(where.values, true)
      .compact_into(changed.values, value);
  where.count = changed.count = pass.run(std::move(loop), old_value, value, has_changed);
  return {Vector(std::move(where)), Vector(std::move(changed))};
}

}  // namespace sparsa
