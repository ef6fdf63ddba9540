// The CPU's interpreter for fused passes.
//
// It first evaluates all that does not depend on the row, and turns the rest into a list of steps. A step is a SIMD
// loop over one chunk of elements. A task runs all steps on a chunk before it moves on, so intermediate results stay in
// the first-level cache, each vector is read from memory once, and a chunk shares the cost of interpretation.
#include "linalg/host_pass.hpp"

#include <algorithm>
#include <optional>

#include "core/parallel.hpp"
#include "device/cpu/host_dialect.hpp"

namespace sparsa::detail::linalg {
namespace {

using namespace dialect;

/// A multiple of every width.
constexpr int chunk_size = 256;

template <class Scalar>
class TypedPassRunner final : public HostPassRunner {
 public:
  TypedPassRunner(int64_t row_count, int width, int64_t task_count)
      : row_count_(row_count), width_(width), task_count_(task_count) {}

  void run(const PassCode& code, const Array& scalars, const Array& sums) override {
    code_ = &code;
    scalars_ = scalars.data<Scalar>();
    stack_.clear();
    steps_.clear();
    constants_.clear();
    for (const Instruction instruction : code.scalar_instructions()) interpret(instruction);
    active_columns_ = load_columns(scalars_);
    if (count_true(active_columns_) > 0) {
      statement_columns_ = active_columns_;
      for (const Instruction instruction : code.vector_instructions()) interpret(instruction);
    }
    if (!code.vector_instructions().empty()) run_tasks(sums.data<Scalar>(), std::popcount(code.sum_slots()) * width_);
  }

 private:
#include "linalg/pass_operations.cl"

  using Columns = std::array<Scalar, max_column_count>;

  /// A sum has enough independent lanes to hide the latency of addition. Their number is a multiple of every width.
  static constexpr int lane_count = IS_COMPLEX(Scalar) ? 8 : 16;
  using LaneSums = std::array<Scalar, lane_count>;

  /// A task has a chunk of scratch memory for each position of the stack, for the temporary, and for each constant.
  static constexpr int no_buffer = -1;
  static constexpr int temporary_buffer = 7;
  static constexpr int first_constant_buffer = 8;
  static constexpr int buffer_count = 32;

  /// Where a step finds a chunk of elements: in a buffer of the task, or else in a vector.
  struct Location {
    Scalar* vector = nullptr;
    int buffer = no_buffer;
  };

  /// An entry of the stack. It has a value for each column, unless it depends on the row.
  struct Value {
    Columns columns;
    std::optional<Location> location = {};
  };

  struct Step {
    Instruction instruction;
    Location result;
    std::array<Location, 3> operands = {};
  };

  template <auto Operation>
  static void map_elements(Scalar* result, const Scalar* a, const Scalar* b, const Scalar* c, int count) {
#pragma omp simd  // The result may be an operand, but only element for element.
    for (int i = 0; i < count; ++i) {
      if constexpr (std::invocable<decltype(Operation), Scalar>) {
        result[i] = Operation(a[i]);
      } else if constexpr (std::invocable<decltype(Operation), Scalar, Scalar>) {
        result[i] = Operation(a[i], b[i]);
      } else {
        result[i] = Operation(a[i], b[i], c[i]);
      }
    }
  }

  static void compute_elements(Opcode operation, Scalar* result, const Scalar* a, const Scalar* b, const Scalar* c,
                               int count) {
    switch (operation) {
#define SPARSA_DISPATCH_OPERATION(name, operand_count) \
  case Opcode::name:                                   \
    return map_elements<compute_##name>(result, a, b, c, count);
      SPARSA_FOR_EACH_PASS_OPERATION(SPARSA_DISPATCH_OPERATION)
#undef SPARSA_DISPATCH_OPERATION
      default:
        std::unreachable();
    }
  }

  /// Adds conj(a[i]) b[i] to lane i % lane_count of `sums`. The order of the terms is thus fixed, whatever instructions
  /// the processor has.
  static void accumulate_lanes(LaneSums& sums, const Scalar* a, const Scalar* b, int count) {
    LaneSums lanes = sums;
    int i = 0;
    for (; i + lane_count <= count; i += lane_count) {
#pragma GCC unroll 16
      for (int lane = 0; lane < lane_count; ++lane)
        lanes[lane] = compute_add_product(lanes[lane], conjugated(a[i + lane]), b[i + lane]);
    }
    sums = lanes;
    for (int lane = 0; i < count; ++i, ++lane) sums[lane] = compute_add_product(sums[lane], conjugated(a[i]), b[i]);
  }

  template <class T = Scalar>
  [[nodiscard]] T* get_array_argument(int index) const {
    return static_cast<T*>(to_pointer(code_->arguments()[index].array->address()));
  }

  template <class T = Scalar>
  [[nodiscard]] T get_scalar_argument(int index) const {
    return load_argument<T>(code_->arguments()[index].bytes);
  }

  [[nodiscard]] Scalar* find_array_element(int index) const {
    return get_array_argument(index) + get_scalar_argument<Long>(index + 1) * width_;
  }

  [[nodiscard]] Columns load_columns(const Scalar* source) const {
    Columns columns = {};
    for (int column = 0; column < width_; ++column) columns[column] = source[column];
    return columns;
  }

  [[nodiscard]] int64_t count_true(const Columns& conditions) const {
    return std::count_if(conditions.begin(), conditions.begin() + width_, is_true);
  }

  /// Returns where a step can read `value`, which gets a buffer if it is a constant.
  Location locate(const Value& value) {
    if (value.location) return *value.location;
    if (std::ssize(constants_) == buffer_count - first_constant_buffer)
      fail<Error>("a fused pass has too many coefficients");
    constants_.push_back(value.columns);
    return {.buffer = first_constant_buffer + static_cast<int>(constants_.size()) - 1};
  }

  /// Appends a step whose result is pushed on the stack.
  void push_step(Instruction instruction, const std::array<Location, 3>& operands = {}) {
    if (stack_.size() == temporary_buffer) fail<Error>("an expression of a fused pass is nested too deeply");
    steps_.push_back({instruction, {.buffer = static_cast<int>(stack_.size())}, operands});
    stack_.push_back({{}, steps_.back().result});
  }

  void interpret(Instruction instruction) {
    if (is_operation(instruction.opcode)) return interpret_operation(instruction);
    if (!is_statement(instruction.opcode)) return push_operand(instruction);
    interpret_statement(instruction);
    stack_.clear();
  }

  void push_operand(Instruction instruction) {
    const auto [opcode, index] = instruction;
    if (opcode == Opcode::vector || (opcode == Opcode::row_value && width_ == 1)) {
      return stack_.push_back({{}, Location{get_array_argument(index)}});
    }
    if (opcode == Opcode::temporary) return stack_.push_back({{}, Location{.buffer = temporary_buffer}});
    if (opcode > Opcode::vector) return push_step(instruction);
    Columns& columns = stack_.emplace_back().columns;
    for (int column = 0; column < width_; ++column) {
      columns[column] = opcode == Opcode::scalar    ? scalars_[index * width_ + column]
                        : opcode == Opcode::integer ? from_real(index)
                        : opcode == Opcode::array_element
                            ? find_array_element(index)[column]
                            : get_scalar_argument(index + (opcode == Opcode::argument ? 0 : column));
    }
  }

  void interpret_operation(Instruction instruction) {
    const int operand_count = get_operation_info(instruction.opcode).operand_count;
    const std::span operands = std::span(stack_).last(operand_count);
    if (std::ranges::none_of(operands, [](const Value& operand) { return operand.location.has_value(); })) {
      Scalar* const first = operands.front().columns.data();
      compute_elements(instruction.opcode, first, first, operands[operand_count / 2].columns.data(),
                       operands.back().columns.data(), width_);
      stack_.resize(stack_.size() - operand_count + 1);
      return;
    }
    std::array<Location, 3> locations;
    std::ranges::transform(operands, locations.begin(), [&](const Value& operand) { return locate(operand); });
    stack_.resize(stack_.size() - operand_count);
    push_step(instruction, locations);
  }

  void interpret_statement(Instruction instruction) {
    const auto [opcode, index] = instruction;
    if (opcode == Opcode::assign_scalar || opcode == Opcode::assign_array_element) {
      Scalar* const target = opcode == Opcode::assign_scalar ? scalars_ + index * width_ : find_array_element(index);
      for (int column = 0; column < width_; ++column) target[column] = stack_.back().columns[column];
    } else if (opcode == Opcode::assign_vector) {
      assign({get_array_argument(index)}, count_true(statement_columns_) < width_);
    } else if (opcode == Opcode::assign_temporary) {
      assign({.buffer = temporary_buffer}, false);
    } else if (opcode == Opcode::accumulate_dot) {
      const Instruction accumulation{opcode, static_cast<std::uint8_t>(code_->get_sum_position(index))};
      steps_.push_back({accumulation, {}, {locate(stack_.front()), locate(stack_.back())}});
    } else if (opcode == Opcode::begin_if) {
      std::ranges::transform(active_columns_, stack_.back().columns, statement_columns_.begin(), compute_logical_and);
      steps_before_condition_ = steps_.size();
      constants_before_condition_ = constants_.size();
    } else {
      if (count_true(statement_columns_) == 0) {
        steps_.resize(steps_before_condition_);
        constants_.resize(constants_before_condition_);
      }
      statement_columns_ = active_columns_;
    }
  }

  /// Assigns the top of the stack to `target`. With `is_masked`, only the statement's columns change.
  void assign(Location target, bool is_masked) {
    const Location source = locate(stack_.back());
    if (is_masked) {
      steps_.push_back({{Opcode::select, 0}, target, {locate({statement_columns_}), source, target}});
    } else if (source.buffer != no_buffer && source.buffer < temporary_buffer) {
      steps_.back().result = target;  // The last step has computed it.
    } else {
      steps_.push_back({{Opcode::copy, 0}, target, {source}});
    }
  }

  void run_tasks(Scalar* sums, int64_t sum_count) {
    partial_sums_.assign(task_count_ * sum_count, zero());
    const auto run_task = select_isa_variant<run_rows>();
    parallel_for_static(steps_.empty() ? 0 : task_count_, [&](int64_t task) {
      run_task(this, row_count_ * task / task_count_, row_count_ * (task + 1) / task_count_,
               partial_sums_.data() + task * sum_count);
    });
    std::copy_n(partial_sums_.begin(), sum_count, sums);
    for (int64_t task = 1; task < task_count_; ++task) {
      for (int64_t i = 0; i < sum_count; ++i) sums[i] += partial_sums_[task * sum_count + i];
    }
  }

  static void run_rows(const TypedPassRunner* runner, int64_t first_row, int64_t end_row, Scalar* sums) {
    // Parts, unlike complex numbers, are left uninitialized.
    alignas(64) PART(Scalar) memory[buffer_count * chunk_size * sizeof(Scalar) / sizeof(PART(Scalar))];
    auto* const buffers = reinterpret_cast<Scalar*>(memory);
    const int width = runner->width_;
    const int64_t end = end_row * width;
    Scalar* buffer = buffers + first_constant_buffer * chunk_size;
    for (const Columns& constant : runner->constants_) {
      Columns pattern;
      for (int lane = 0; lane < max_column_count; ++lane) pattern[lane] = constant[lane & (width - 1)];
      for (int i = 0; i < chunk_size; i += max_column_count) std::ranges::copy(pattern, buffer + i);
      buffer += chunk_size;
    }
    std::array<LaneSums, slot_count> lane_sums;
    const int sum_count = std::popcount(runner->code_->sum_slots());
    std::fill_n(lane_sums.begin(), sum_count, LaneSums());
    for (int64_t begin = first_row * width; begin < end; begin += chunk_size) {
      for (const Step& step : runner->steps_) {
        runner->run_step(step, begin, static_cast<int>(std::min<int64_t>(chunk_size, end - begin)), buffers,
                         lane_sums.data());
      }
    }
    for (int sum = 0; sum < sum_count; ++sum) {
      for (int lane = 0; lane < lane_count; ++lane) sums[sum * width + (lane & (width - 1))] += lane_sums[sum][lane];
    }
  }

  /// Runs a step on the `count` elements from `begin` on.
  void run_step(const Step& step, int64_t begin, int count, Scalar* buffers, LaneSums* lane_sums) const {
    const auto resolve = [&](Location location) {
      return location.vector != nullptr ? location.vector + begin : buffers + std::max(location.buffer, 0) * chunk_size;
    };
    const auto [opcode, index] = step.instruction;
    Scalar* const result = resolve(step.result);
    const Scalar* const a = resolve(step.operands[0]);
    const Scalar* const b = resolve(step.operands[1]);
    const int width_log2 = ceil_log2(width_);
    if (is_operation(opcode)) return compute_elements(opcode, result, a, b, resolve(step.operands[2]), count);
    if (opcode == Opcode::accumulate_dot) return accumulate_lanes(lane_sums[index], a, b, count);
    if (opcode == Opcode::combination) return combine_basis(index, begin, count, result);
    const Scalar* const values = get_array_argument(index);
    if (opcode == Opcode::row_value) {
      for (int i = 0; i < count; i += width_) {
        const Scalar value = values[(begin + i) >> width_log2];
        width_ == max_column_count ? std::fill_n(result + i, max_column_count, value)
                                   : std::fill_n(result + i, width_, value);
      }
      return;
    }
    const Long* const descriptors = get_array_argument<Long>(index + 1);
    const Scalar* const vector = get_array_argument(index + 2);
    for (int i = 0; i < count; ++i) result[i] = multiply_block_row(values, descriptors, vector, begin + i, width_log2);
  }

  void combine_basis(int index, int64_t begin, int count, Scalar* result) const {
    std::fill_n(result, count, zero());
    for (int64_t j = 0; j < get_scalar_argument<Long>(index + 2); ++j) {
      const Scalar* const elements = get_array_argument(index) + j * get_scalar_argument<Long>(index + 1) + begin;
      const Scalar* const coefficients = get_array_argument(index + 3) + j * width_;
      for (int column = 0; column < width_; ++column) {
        const Scalar coefficient = coefficients[column];
        if (is_zero(coefficient)) continue;
        if (width_ == 1) {
          for (int i = 0; i < count; ++i) result[i] = compute_add_product(result[i], coefficient, elements[i]);
        } else {
          for (int i = column; i < count; i += width_)
            result[i] = compute_add_product(result[i], coefficient, elements[i]);
        }
      }
    }
  }

  int64_t row_count_;
  int width_;
  int64_t task_count_;

  // The state of the current pass.
  const PassCode* code_ = nullptr;
  Scalar* scalars_ = nullptr;
  Columns active_columns_ = {};
  Columns statement_columns_ = {};  // Those of the active columns for which the statement's condition holds.
  std::size_t steps_before_condition_ = 0;
  std::size_t constants_before_condition_ = 0;
  std::vector<Value> stack_;
  std::vector<Step> steps_;
  std::vector<Columns> constants_;
  std::vector<Scalar> partial_sums_;  // [task][sum][column]
};

}  // namespace

std::unique_ptr<HostPassRunner> HostPassRunner::create(Type type, int64_t row_count, int width, int64_t task_count) {
  return dispatch(FloatingTypes{}, type, [&]<class T>() -> std::unique_ptr<HostPassRunner> {
    return std::make_unique<TypedPassRunner<T>>(row_count, width, task_count);
  });
}

}  // namespace sparsa::detail::linalg
