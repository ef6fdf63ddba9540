#include "expressions/loop.hpp"

#include <cstring>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/isa_dispatch.hpp"
#include "core/parallel.hpp"
#include "expressions/device_code.hpp"
#include "expressions/evaluator.hpp"

namespace sparsa::detail {
namespace expressions {
namespace {

using Flag = std::uint8_t;

/// Writes the indices of the set flags to `positions`, without branches, and returns their count.
int64_t find_set_flags(const Flag* flags, int64_t count, std::uint16_t* positions) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    positions[found] = static_cast<std::uint16_t>(i);
    found += flags[i];
  }
  return found;
}

int64_t count_set_flags(const Flag* flags, int64_t count) {
  std::uint16_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += flags[i];
  return sum;
}

template <class Bits>
void blend(Bits* target, const Bits* values, const Flag* flags, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const Bits old = target[i];
    const Bits value = values[i];
    target[i] = flags[i] != 0 ? value : old;
  }
}

/// Executes one store for a chunk of items. If `indices` is null, `target` is the address for the chunk's first item.
/// If `flags` is null, the store is unconditional.
template <class Bits, class Index>
void store_chunk(Bits* target, const Index* indices, const Bits* values, const Flag* flags, int64_t count) {
  const int64_t set_count = flags != nullptr ? count_set_flags(flags, count) : count;
  if (set_count == 0) return;
  if (indices == nullptr) {
    if (set_count < count) return select_isa_variant<blend<Bits>>()(target, values, flags, count);
    std::memmove(target, values, count * sizeof(Bits));
  } else if (set_count == count) {
    for (int64_t i = 0; i < count; ++i) target[indices[i]] = values[i];
  } else {
    std::uint16_t positions[Evaluator::chunk_size];
    find_set_flags(flags, count, positions);
    for (int64_t i = 0; i < set_count; ++i) target[indices[positions[i]]] = values[positions[i]];
  }
}

}  // namespace
}  // namespace expressions

int Loop::add_result(const Expression& result) {
  results_.push_back(result);
  return static_cast<int>(results_.size()) - 1;
}

Loop& Loop::store(const Array& array, const Expression& index, const Expression& value,
                  std::optional<Expression> condition) {
  const Expression offset = array.stride() == 1 ? resolve_literal(index) : cast<int64_t>(index) * array.stride();
  stores_.push_back({array, add_result(cast(value, array.type())),
                     offset.node()->kind == NodeKind::item ? -1 : add_result(offset),
                     condition ? add_result(cast<bool>(*condition)) : -1});
  return *this;
}

Loop& Loop::filter(const Expression& condition) {
  filter_ = add_result(cast<bool>(condition));
  return *this;
}

Loop& Loop::compact_into(const Array& array, const Expression& value) {
  compacted_outputs_.push_back({array, add_result(cast(value, array.type())), -1, -1});
  return *this;
}

DeferredCount Loop::run(const Device& device, const DeferredCount& item_count) const {
  if (item_count.upper_bound() == 0 || results_.empty()) return 0;
  return device.backend() == Backend::cpu ? run_on_cpu(item_count.get()) : run_on_gpu(device, item_count);
}

int64_t Loop::run_on_cpu(int64_t item_count) const {
  using namespace expressions;
  const HostCode code(results_);
  std::atomic<int64_t> selected_count = 0;
  parallel_for_ranges(item_count, 16 * Evaluator::chunk_size, [&](int64_t begin, int64_t end) {
    Evaluator evaluator(code, end - begin);
    for (int64_t first = begin; first < end; first += Evaluator::chunk_size) {
      const int64_t count = std::min(Evaluator::chunk_size, end - first);
      evaluator.run(first, count);
      if (const int64_t set_count = filter_ >= 0 ? count_set_flags(evaluator.result<Flag>(filter_), count) : 0;
          set_count > 0) {
        const int64_t output_offset = selected_count.fetch_add(set_count, std::memory_order_relaxed);
        std::uint16_t positions[Evaluator::chunk_size];
        if (!compacted_outputs_.empty()) find_set_flags(evaluator.result<Flag>(filter_), count, positions);
        for (const Store& output : compacted_outputs_) {
          dispatch_size(output.array.type(), [&]<class Bits>() {
            const Bits* values = evaluator.result<Bits>(output.value);
            auto* target = reinterpret_cast<Bits*>(get_host_pointer(output.array, output_offset));
            for (int64_t i = 0; i < set_count; ++i) target[i] = values[positions[i]];
          });
        }
      }
      for (const Store& store : stores_) {
        const bool is_contiguous = store.index < 0;
        dispatch_size(store.array.type(), [&]<class Bits>() {
          dispatch(IndexTypes{}, is_contiguous ? Type::int64 : results_[store.index].type(), [&]<class Index>() {
            store_chunk(reinterpret_cast<Bits*>(get_host_pointer(store.array, is_contiguous ? first : 0)),
                        is_contiguous ? nullptr : evaluator.result<Index>(store.index),
                        evaluator.result<Bits>(store.value),
                        store.condition >= 0 ? evaluator.result<Flag>(store.condition) : nullptr, count);
          });
        });
      }
    }
  });
  return selected_count;
}

std::string Loop::generate_store_source(int64_t argument) const {
  const auto result = [](int index, const char* fallback = "") {
    return index < 0 ? fallback : "results.r" + std::to_string(index);
  };
  std::string source = "FUNCTION void store_results(Context context, evaluate_results results, Long item) {\n";
  for (const auto& [array, value, index, condition] : stores_) {
    source += fmt::format("  if ({}) context.a{}[{}] = {};\n", result(condition, "1"), argument++,
                          result(index, "item"), result(value));
  }
  source += "}\nFUNCTION void store_compacted(Context context, evaluate_results results, Int index) {\n";
  for (const Store& output : compacted_outputs_)
    source += fmt::format("  context.a{}[index] = {};\n", argument++, result(output.value));
  return source + fmt::format("}}\n#define IS_SELECTED(results) {}\n", result(filter_, "0"));
}

DeferredCount Loop::run_on_gpu(const Device& device, const DeferredCount& item_count) const {
  constexpr int group_size = 256;
  constexpr int64_t items_per_thread = 4;
  if (filter_ >= 0 && item_count.upper_bound() > INT32_MAX) {
    fail("on {}, masked operations count at most 2^31 - 1 elements, not {}", device.name(), item_count.upper_bound());
  }
  DeviceCode code;
  std::vector<Expression> results;
  results.reserve(results_.size() + 1);
  results = results_;
  results.push_back(item());  // loop.cl expects a struct, which needs at least two results.
  code.define("evaluate", {Type::int64}, std::move(results));
  const int64_t first_array = std::ssize(code.arguments());
  std::vector<int> cache_key{filter_, static_cast<int>(stores_.size())};
  cache_key.reserve(32);
  for (const std::vector<Store>* targets : {&stores_, &compacted_outputs_}) {
    for (const auto& [array, value, index, condition] : *targets) {
      code.add_array(array);
      cache_key.insert(cache_key.end(), {value, index, condition});
    }
  }
  code.append(cache_key, [&] { return generate_store_source(first_array); });

  const Kernel kernel = code.kernel(device, kernels::loop, "run_loop",
                                    {{"GROUP_SIZE", group_size},
                                     {"RESIDENT_GROUPS", 1},
                                     {"ITEMS_PER_THREAD", items_per_thread},
                                     {"HAS_FILTER", filter_ >= 0},
                                     {"HAS_DEVICE_COUNT", item_count.counter() != nullptr}});
  const Array empty;
  const auto counter = filter_ >= 0 ? std::make_shared<const DeviceCounter>(device) : nullptr;
  kernel.launch_with(
      code.arguments(), device, {divide_up(item_count.upper_bound(), group_size * items_per_thread), group_size},
      item_count.upper_bound(), item_count.counter() != nullptr ? item_count.counter()->counters() : empty,
      counter ? counter->counters() : empty, counter ? counter->pinned_slot() : 0, counter ? counter->tag() : 0);
  return counter ? DeferredCount(counter, item_count.upper_bound()) : DeferredCount(0);
}

Array tabulate(const Expression& value, int64_t size, const Device& device) {
  Array result = Array::uninitialized(resolve_literal(value).type(), size, device);
  Loop().store(result, item(), value).run(device, size);
  return result;
}

Scalar evaluate(const Expression& expression, const Device& device) {
  if (device.backend() == Backend::cpu || expression.node()->depth == 0 || StepSequence({expression}).is_exact())
    return evaluate_on_host(expression);
  return read_element(tabulate(expression, 1, device), 0);
}

Scalar read_element(const Array& array, int64_t index) {
  alignas(16) std::byte bytes[16];
  const Device& device = array.device();
  device.context().download(device.native_stream(), array.slice(index, 1).address_for(device), bytes,
                            size_of(array.type()));
  return read_scalar(bytes, array.type());
}

}  // namespace sparsa::detail
