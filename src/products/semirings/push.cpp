#include "products/semirings/push.hpp"

#include <cmath>

#include "device/primitives/primitives.hpp"
#include "device/primitives/sort.hpp"
#include "formats/derived_cache.hpp"
#include "products/semirings/pull.hpp"

namespace sparsa::detail::semiring_products {
namespace {

/// See USES_EPOCH_STAMPS in push.cl.
bool uses_epoch_stamps(const TypedMonoid& monoid, const Device& device) {
  return monoid.type() == Type::boolean && device.backend() != Backend::cpu;
}

/// The element type of an accumulator: the monoid's type on the CPU, and an integer type with atomics on a GPU.
Type get_accumulator_type(const TypedMonoid& monoid, const Device& device) {
  return device.backend() == Backend::cpu ? monoid.type() : size_of(monoid.type()) == 8 ? Type::uint64 : Type::int32;
}

PushEdge build_push_edge(const SpmspvDescriptor& descriptor, const Matrix& a, const Frontier& frontier,
                         const Expression& operand, const Expression& entry) {
  const TypedSemiring& semiring = descriptor.typed_semiring;
  const std::optional<Mask>& mask = descriptor.mask;
  const RowMajor& structure = frontier.columns.structure();
  const Expression target = cast<int32_t>(load(structure.columns, entry));
  const Expression term = semiring.build_term(semiring.load_value(structure, a.values(), entry), operand);
  const Expression zero = semiring.monoid().zero_constant();
  const Type bits_type = size_of(semiring.type()) == 8 ? Type::int64 : Type::int32;
  // Floating-point terms are compared by their bits, so that -0 differs from 0.
  const Expression is_nonzero = is_floating(semiring.type())
                                    ? bit_cast_to_storage(term, bits_type) != bit_cast_to_storage(zero, bits_type)
                                    : term != zero;
  return {target, term, mask ? is_nonzero && mask->where(mask->vector.storage().at(target)) : is_nonzero};
}

DeferredCount push_on_gpu(const SpmspvDescriptor& descriptor, const Matrix& a, const Frontier& frontier,
                          PushAccumulatorPool::Accumulator& accumulator, const VectorStorage& result) {
  constexpr int group_size = 256;
  const Device& device = result.device();
  const VectorStorage& sources = frontier.sources;
  const Array& offsets = frontier.columns.structure().offsets;
  const bool has_edge_offsets = frontier.has_edge_offsets();
  const int64_t edges_per_thread = has_edge_offsets ? 4 : 1;
  const auto& [code, kernel] = descriptor.push_kernels.get(has_edge_offsets, [&] {
    const TypedMonoid& monoid = descriptor.typed_semiring.monoid();
    const Type storage_type = accumulator.array.type();
    const PushEdge edge =
        build_push_edge(descriptor, a, frontier, parameter(0, sources.type()), parameter(1, Type::int64));
    DeviceCode new_code;
    if (!uses_epoch_stamps(monoid, device)) monoid.define_device_functions(new_code, storage_type);
    new_code.define("evaluate_edge", {sources.type(), Type::int64},
                    {edge.target, bit_cast_to_storage(edge.term, storage_type), edge.is_active});
    const Kernel compiled =
        new_code.kernel(device, kernels::push, "push_edges",
                        {{"GROUP_SIZE", group_size},
                         {"RESIDENT_GROUPS", 1},
                         {"EDGES_PER_THREAD", edges_per_thread},
                         {"HAS_EDGE_OFFSETS", has_edge_offsets},
                         {"USES_EPOCH_STAMPS", uses_epoch_stamps(monoid, device)}},
                        {{"Accumulator", storage_type}, {"Operand", sources.type()}, {"Offset", offsets.type()}});
    return SpmspvDescriptor::PushKernel{std::move(new_code), compiled};
  });
  const auto counter = std::make_shared<const DeviceCounter>(device);
  kernel.launch_with(
      code.arguments(), device, {divide_up(frontier.edge_count, group_size * edges_per_thread), group_size},
      frontier.edge_count, sources.indices.size(), frontier.columns.max_row_length(), frontier.edge_offsets,
      accumulator.array, int64_t{++accumulator.epoch}, result.indices, result.values, counter->counters(),
      counter->pinned_slot(), counter->tag(), sources.indices, sources.values, offsets);
  return {counter, result.indices.size()};
}

VectorStorage push_atomically(const SpmspvDescriptor& descriptor, const Matrix& a, const Frontier& frontier) {
  const TypedMonoid& monoid = descriptor.typed_semiring.monoid();
  const Device& device = frontier.sources.device();
  const int64_t row_count = a.shape().rows;
  const int64_t capacity = std::min(row_count, frontier.edge_count);
  const auto& pool = a.derived().get<PushAccumulatorPool>();
  PushAccumulatorPool::Accumulator accumulator = pool.acquire(monoid, row_count, device);
  VectorStorage result{row_count, monoid.zero(), Array::uninitialized(monoid.type(), capacity, device),
                       Array::uninitialized(Type::int32, capacity, device)};
  // A listed -0 equals a fill of 0, so the list length would overcount the entries.
  result.is_count_exact = !is_floating(monoid.type()) || monoid.zero() != 0;
  if (device.backend() == Backend::cpu) {
    const Expression operand = load(frontier.sources.values, parameter(0, Type::int64));
    const PushEdge edge = build_push_edge(descriptor, a, frontier, operand, parameter(1, Type::int64));
    result.count = push_on_cpu(monoid, frontier, edge, accumulator.array, result.indices);
  } else {
    result.count = push_on_gpu(descriptor, a, frontier, accumulator, result);
  }
  // Gathers the results and resets the changed accumulators for the next push.
  if (!uses_epoch_stamps(monoid, device)) {
    const Expression row = load(result.indices, item());
    Loop()
        .store(result.values, item(), bit_cast_from_storage(load(accumulator.array, row), monoid.type()))
        .store(accumulator.array, row, bit_cast_to_storage(monoid.zero_constant(), accumulator.array.type()))
        .run(device, result.count);
  }
  pool.release(std::move(accumulator));
  return result;
}

/// A push that adds in a fixed order. It sorts the terms by target, stably, and reduces each target's terms in source
/// order, as the pull product of a pattern matrix (targets x edges) and the vector of terms.
VectorStorage push_by_sorting(const SpmspvDescriptor& descriptor, const Matrix& a, const Frontier& frontier) {
  const TypedMonoid& monoid = descriptor.typed_semiring.monoid();
  const Device& device = frontier.sources.device();
  const int64_t edge_count = frontier.edge_count;
  const Type edge_index_type = index_type_for(edge_count + 1);
  const Expression source = cast<int64_t>(load(expand_offsets(frontier.edge_offsets, edge_count, Type::int32), item()));
  const PushEdge edge =
      build_push_edge(descriptor, a, frontier, load(frontier.sources.values, source),
                      frontier.load_column_offset(source, 0) + item() - load(frontier.edge_offsets, source));
  const Array targets = Array::uninitialized(Type::int32, edge_count, device);
  const Array terms = Array::uninitialized(monoid.type(), edge_count, device);
  Loop()
      .store(targets, item(), edge.target)
      .store(terms, item(), select(edge.is_active, edge.term, monoid.zero_constant()))
      .run(device, edge_count);

  const SortResult sorted = sort({.keys = targets, .max_key = a.shape().rows - 1, .order_type = edge_index_type});
  const Expression starts_segment =
      load(sorted.keys, min(item(), edge_count - 1)) != load(sorted.keys, max(item() - 1, 0));
  const Array head_flags = Array::uninitialized(edge_index_type, edge_count + 2, device);
  Loop().store(head_flags, item(), starts_segment || item() == 0 || item() == edge_count).run(device, edge_count + 1);
  const Array offsets = compact(head_flags).positions;
  const int64_t target_count = offsets.size() - 1;
  const Array sums = Array::uninitialized(monoid.type(), target_count, device);
  pull_all(TypedSemiring({monoid.monoid(), ops::second}, Type::none, monoid.type()),
           Matrix({Format::csr, {target_count, edge_count}, offsets, sorted.payloads[0]}), terms, sums);
  return {a.shape().rows, monoid.zero(), sums, gather_elements(sorted.keys, offsets.slice(0, target_count)),
          target_count,   false,         true};
}

}  // namespace

Frontier::Frontier(const direct_products::DirectProduct& columns, VectorStorage sources)
    : columns(columns),
      sources(std::move(sources)),
      edge_count(this->sources.indices.size() * columns.max_row_length()) {}

Expression Frontier::load_column_offset(const Expression& source, int shift) const {
  const Array& offsets = columns.structure().offsets;
  return load(offsets.slice(shift, offsets.size() - 1), load(sources.indices, source));
}

void Frontier::compute_edge_offsets() {
  if (has_edge_offsets()) return;
  const int64_t source_count = sources.indices.size();
  edge_offsets = Array::uninitialized(Type::int64, source_count + 1, sources.device());
  Loop()
      .store(edge_offsets, item(), load_column_offset(item(), 1) - load_column_offset(item(), 0))
      .run(sources.device(), source_count);
  edge_count = counts_to_offsets(edge_offsets);
}

PushAccumulatorPool::Accumulator PushAccumulatorPool::acquire(const TypedMonoid& monoid, int64_t row_count,
                                                              const Device& device) const {
  const StreamKey stream = get_stream_key(device);
  const auto is_compatible = [&](const Accumulator& accumulator) {
    return accumulator.stream == stream && accumulator.type == monoid.type();
  };
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(free_accumulators_,
                  [&](const Accumulator& accumulator) { return stream.supersedes(accumulator.stream); });
    if (const auto found = std::ranges::find_if(free_accumulators_, is_compatible); found != free_accumulators_.end()) {
      Accumulator accumulator = std::move(*found);
      free_accumulators_.erase(found);
      const bool has_same_sign =
          std::signbit(accumulator.zero.as<double>()) == std::signbit(monoid.zero().as<double>());
      if (accumulator.zero == monoid.zero() && has_same_sign && accumulator.epoch < INT32_MAX) return accumulator;
    }
  }
  const Expression initial_value =
      uses_epoch_stamps(monoid, device)
          ? constant(0, Type::int32)
          : bit_cast_to_storage(monoid.zero_constant(), get_accumulator_type(monoid, device));
  return {tabulate(initial_value, row_count, device), monoid.type(), monoid.zero(), stream};
}

void PushAccumulatorPool::release(Accumulator accumulator) const {
  const std::lock_guard lock(mutex_);
  free_accumulators_.push_back(std::move(accumulator));
}

bool can_push_atomically(const TypedMonoid& monoid, const Device& device) {
  return monoid.is_idempotent() && (size_of(monoid.type()) < 8 || device.context().limits().has_long_atomics);
}

VectorStorage push(const SpmspvDescriptor& descriptor, const Matrix& a, Frontier frontier) {
  const TypedSemiring& semiring = descriptor.typed_semiring;
  const Device& device = frontier.sources.device();
  const bool is_atomic = can_push_atomically(semiring.monoid(), device);
  if (!is_atomic) frontier.compute_edge_offsets();
  if (frontier.edge_count > 0) return (is_atomic ? push_atomically : push_by_sorting)(descriptor, a, frontier);
  return {a.shape().rows,
          semiring.monoid().zero(),
          Array::uninitialized(semiring.type(), 0, device),
          Array::uninitialized(Type::int32, 0, device),
          0,
          true,
          true};
}

}  // namespace sparsa::detail::semiring_products
