#pragma once

#include <memory>
#include <vector>

#include "device/device_counter.hpp"
#include "expressions/node.hpp"

namespace sparsa::detail {

/// An element count that is either known on the host, or still being computed by a kernel and known only by its bound.
class DeferredCount {
 public:
  DeferredCount(int64_t count = 0) : upper_bound_(count) {}
  DeferredCount(std::shared_ptr<const DeviceCounter> counter, int64_t upper_bound)
      : counter_(std::move(counter)), upper_bound_(upper_bound) {}

  /// Returns the exact count, and waits for the kernel that computes it, if any.
  [[nodiscard]] int64_t get() const { return counter_ ? counter_->count() : upper_bound_; }

  /// Returns this count with its upper bound reduced to at most `bound`.
  [[nodiscard]] DeferredCount clamp_bound(int64_t bound) const { return {counter_, std::min(upper_bound_, bound)}; }
  [[nodiscard]] int64_t upper_bound() const { return upper_bound_; }
  [[nodiscard]] const DeviceCounter* counter() const { return counter_.get(); }

 private:
  std::shared_ptr<const DeviceCounter> counter_;
  int64_t upper_bound_;
};

/// A fused element-wise pass over a range of items, built from expressions of `item()` and run on any back end.
///
/// All loads of an item precede its stores. An item must not store to an address that another item loads or stores.
class Loop {
 public:
  /// Adds array[index] = value for the items that satisfy `condition`. `value` is cast to the array's type.
  Loop& store(const Array& array, const Expression& index, const Expression& value,
              std::optional<Expression> condition = {});

  /// Selects the items that satisfy `condition`, for counting and for `compact_into`. Stores are not affected.
  Loop& filter(const Expression& condition);

  /// Writes `value` for each selected item to consecutive elements of the contiguous `array`. All compacted outputs
  /// share one order, which may vary between runs.
  Loop& compact_into(const Array& array, const Expression& value);

  /// Enqueues the loop over `item_count` items, and returns the number of selected items.
  DeferredCount run(const Device& device, const DeferredCount& item_count) const;

 private:
  /// `value`, `index` and `condition` are indices in `results_`, or -1 if absent.
  struct Store {
    Array array;
    int value;
    int index;  ///< -1 stores to array[item].
    int condition;
  };

  int add_result(const Expression& result);
  [[nodiscard]] int64_t run_on_cpu(int64_t item_count) const;
  [[nodiscard]] std::string generate_store_source(int64_t argument) const;
  [[nodiscard]] DeferredCount run_on_gpu(const Device& device, const DeferredCount& item_count) const;

  std::vector<Expression> results_;
  std::vector<Store> stores_;
  std::vector<Store> compacted_outputs_;
  int filter_ = -1;  ///< The index of the filter condition in `results_`, or -1.
};

/// Returns a new array whose element i is `value` evaluated for item i.
Array tabulate(const Expression& value, int64_t size, const Device& device);

/// Evaluates an expression without parameters or arrays, with the rounding of `device`.
Scalar evaluate(const Expression& expression, const Device& device);

/// Reads one element of `array`, and synchronizes the stream.
Scalar read_element(const Array& array, int64_t index);

}  // namespace sparsa::detail
