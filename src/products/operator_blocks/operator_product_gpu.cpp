// The OperatorMatrix product on a GPU: chooses among multiply_unrolled.cl, multiply_entries.cl and multiply_tensor.cl,
// and caches the kernel and its device tables in the coefficient tensor.
#include <algorithm>
#include <cfloat>
#include <numeric>

#include "device/primitives/primitives.hpp"
#include "device/program.hpp"
#include "products/operator_blocks/operator_product.hpp"
#include "products/operator_blocks/tensor_jobs.hpp"

namespace sparsa::detail::operator_products {
namespace {

Array upload_coefficients(const Device& device, Type type, const Array& coefficients) {
  return converted(coefficients, type).copy(device);
}

/// The cache key of a kernel: everything that it depends on besides the coefficient tensor.
struct OperatorKernelKey {
  explicit OperatorKernelKey(const OperatorProduct& product)
      : context(&product.device().context()),
        variant(product, product.type()),
        index_types{product.work.csr.offsets.type(), product.work.csr.columns.type(), product.work.csr.order.type()},
        has_segments(product.work.segment_count() > 0),
        is_aligned(product.x.stride() == 1 && get_misalignment(product.x, 16) == 0 &&
                   get_misalignment(product.factors, 16) == 0),
        uses_tensor_cores(product.uses_tensor_cores) {
    const RowWorkList& work = product.work;
    const int64_t typical_length =
        std::min(work.max_row_length, 2 * divide_up(work.csr.columns.size(), work.row_count()));
    steps = std::clamp<int64_t>(divide_up(typical_length, 4), 1, 8);
    is_single_chunk = work.max_row_length <= 4 * steps;
  }

  auto operator<=>(const OperatorKernelKey&) const = default;

  /// Returns the number of elements per vectorized copy, for arrays of `count` elements per entry.
  [[nodiscard]] int64_t get_packet_size(int64_t count) const {
    return is_aligned ? std::gcd(count, 16 / size_of(variant.scalar)) : 1;
  }

  const Context* context;
  ProductVariant variant;
  std::array<Type, 3> index_types;
  bool has_segments;
  bool is_aligned;
  bool uses_tensor_cores;
  int64_t steps;  ///< Steps of 4 entries per chunk: enough for the longest row, unless most are far shorter.
  bool is_single_chunk;
};

/// A compiled kernel, its launch configuration, and the tables that follow the arguments common to all three kernels.
struct OperatorKernel {
  Kernel kernel;
  int group_size;
  int64_t threads_per_work_item;
  int64_t shared_bytes;
  std::vector<Array> tables;
};

Kernel compile_operator_kernel(const OperatorProduct& product, const KernelFile& file, Specialization specialization) {
  const BlockTensor& tensor = product.tensor;
  specialization.constants.insert({{"OUTPUT_COUNT", tensor.shape.rows},
                                   {"INPUT_COUNT", tensor.shape.columns},
                                   {"FACTOR_COUNT", tensor.factor_count}});
  const Specialization full_specialization =
      ProductVariant(product, product.type()).specialize(product, product.work.specialize(std::move(specialization)));
  return Program(product.device(), file, full_specialization).kernel(file.declarations[0].name);
}

int64_t count_max_terms_per_output(const BlockTensor& tensor) {
  if (tensor.form != BlockTensor::sparse) return tensor.shape.columns;
  std::vector<int64_t> counts(tensor.shape.rows);
  for (const blocks::Term& term : tensor.terms) ++counts[term.output];
  return std::ranges::max(counts);
}

/// Prepares multiply_entries.cl.
OperatorKernel prepare_entry_kernel(const OperatorProduct& product) {
  const BlockTensor& tensor = product.tensor;
  const int64_t max_terms = count_max_terms_per_output(tensor);
  const Device& device = product.device();
  const int64_t padded_count = tensor.form == BlockTensor::sparse ? max_terms * tensor.shape.rows : 0;
  const Array coefficients = Array::zeros(Type::float64, padded_count);
  const Array terms = make_filled_array(Type::int32, 2 * padded_count, 0xff, Device());
  std::vector<int64_t> counts(tensor.shape.rows);
  for (const auto [output, factor, input, coefficient] : tensor.terms) {
    const int64_t term_index = counts[output]++ * tensor.shape.rows + output;
    terms.data<int32_t>()[2 * term_index] = factor;
    terms.data<int32_t>()[2 * term_index + 1] = input;
    coefficients.data<double>()[term_index] = coefficient;
  }
  const int group_size = 128;
  const Kernel kernel = compile_operator_kernel(product, kernels::multiply_entries,
                                                {.constants = {{"GROUP_SIZE", group_size},
                                                               {"RESIDENT_GROUPS", 4},
                                                               {"FORM", tensor.form},
                                                               {"TERMS_PER_OUTPUT", max_terms}}});
  return {kernel,
          group_size,
          tensor.shape.rows,
          0,
          {terms.copy(device), upload_coefficients(device, product.type(), coefficients)}};
}

/// Generates the APPLY_BLOCK macro of multiply_unrolled.cl. Terms with the same output and coefficient are summed
/// before they are scaled.
std::string generate_apply_block(const BlockTensor& tensor, Type type) {
  std::map<std::pair<int32_t, double>, std::vector<blocks::Term>> term_groups;
  for (const blocks::Term& term : tensor.terms) term_groups[{term.output, term.coefficient}].push_back(term);
  std::string code = "#define APPLY_BLOCK";
  for (const auto& [key, terms] : term_groups) {
    const auto [output, coefficient] = key;
    std::string sum;
    for (const blocks::Term& term : terms) sum += fmt::format(" + a[{}] * v[{}]", term.value, term.input);
    code += coefficient == 1 ? fmt::format(" sums[{0}] = sums[{0}]{1};", output, sum)
                             : fmt::format(" sums[{}] += {:a}{} * ({});", output, coefficient,
                                           type == Type::float32 ? "f" : "", sum);
  }
  return code + "\n";
}

/// Prepares multiply_unrolled.cl.
OperatorKernel prepare_unrolled_kernel(const OperatorProduct& product, const OperatorKernelKey& key) {
  const BlockTensor& tensor = product.tensor;
  const int64_t lanes = std::min<int64_t>(ceil_power_of_two(key.steps), 4);
  const Kernel kernel =
      compile_operator_kernel(product, kernels::multiply_unrolled,
                              {.constants = {{"GROUP_SIZE", warp_size},
                                             {"RESIDENT_GROUPS", 8},
                                             {"LANES_PER_ROW", lanes},
                                             {"FACTOR_PACKET_SIZE", key.get_packet_size(tensor.factor_count)},
                                             {"INPUT_PACKET_SIZE", key.get_packet_size(tensor.shape.columns)}},
                               .macros = generate_apply_block(tensor, product.type())});
  return {kernel, warp_size, lanes, 0, {}};
}

/// The number of warps of multiply_tensor.cl that fit in the registers of a multiprocessor.
constexpr int64_t tensor_resident_warps = 16;

/// Returns the warps per work-group and the input sets per job that maximize occupancy. Shared memory holds `capacity`
/// elements, of which each work-group needs `fixed_size` in addition to its warps' tiles and slots.
std::pair<int, int> choose_tensor_group_shape(const OperatorProduct& product, int factor_sets, int64_t fixed_size,
                                              int64_t capacity) {
  const BlockTensor& tensor = product.tensor;
  const int64_t slot_count = std::min<int64_t>(tensor.shape.rows, TensorJobTable::max_outputs_per_pass) * 8 / 7;
  const int64_t max_warps = limit_independent_warps(product.device(), 16);
  const int64_t max_useful_warps = divide_up(TensorJobTable::count_input_sets(tensor), 6);
  std::pair best(1, 2);
  int64_t best_score = 0;
  for (const int warp_count : {1, 2, 4, 8, 12, 16}) {
    for (int input_sets = 4; input_sets >= 2 && warp_count <= std::min(max_warps, max_useful_warps); --input_sets) {
      const int64_t group_count =
          std::min(capacity / (fixed_size + warp_count * (64 * factor_sets * input_sets + slot_count)),
                   tensor_resident_warps / warp_count);
      // Penalizes small jobs, which pad their loads of terms more, and work-groups with few warps, which leave each
      // row too little cache for its inputs.
      const int64_t score =
          group_count * warp_count * (input_sets > 2 ? 8 : 7) * (128 * warp_count >= tensor.shape.columns ? 2 : 1);
      if (score > best_score) std::tie(best, best_score) = std::pair(std::pair(warp_count, input_sets), score);
    }
  }
  return best;
}

/// Prepares multiply_tensor.cl.
OperatorKernel prepare_tensor_kernel(const OperatorProduct& product, const OperatorKernelKey& key) {
  const Device& device = product.device();
  const BlockTensor& tensor = product.tensor;
  const int64_t element_bytes = size_of(product.type());
  const int64_t capacity = (device.context().limits().shared_bytes - 1024) / element_bytes;
  // The padding makes the four entries of a step start in different banks.
  const int64_t staged_stride = round_up(tensor.shape.columns, 64 / element_bytes) + 32 / element_bytes;
  const int64_t steps = key.uses_tensor_cores ? std::min(key.steps, capacity / 2 / (4 * staged_stride)) : 0;
  const int64_t staged_size = 4 * steps * staged_stride;
  const int factor_sets = static_cast<int>(std::min<int64_t>(divide_up(tensor.factor_count, 8), 4));
  const int64_t fixed_size = staged_size + TensorJobTable::max_shared_coefficients;
  const auto [warp_count, input_sets] = choose_tensor_group_shape(product, factor_sets, fixed_size, capacity);
  const TensorJobTable jobs(tensor, warp_count, factor_sets, input_sets, (capacity - fixed_size) / warp_count);
  const int64_t dictionary_size = jobs.has_coefficient_dictionary ? std::ssize(jobs.coefficients) : 0;
  const int64_t shared_size = staged_size + dictionary_size + warp_count * (jobs.tile_size + jobs.slot_count);
  const Kernel kernel = compile_operator_kernel(
      product, kernels::multiply_tensor,
      {.constants = {
           {"GROUP_SIZE", warp_count * warp_size},
           {"RESIDENT_GROUPS",
            std::max<int64_t>(std::min<int64_t>(tensor_resident_warps / warp_count, capacity / shared_size), 1)},
           {"MMA_STEPS", steps},
           {"FACTOR_SETS", factor_sets},
           {"IS_SINGLE_CHUNK", steps == 0 || (key.is_single_chunk && steps == key.steps)},
           {"STAGED_STRIDE", staged_stride},
           {"INPUT_PACKET_SIZE", key.get_packet_size(tensor.shape.columns)},
           {"MAX_INPUT_SETS", jobs.max_input_sets},
           {"TILE_SIZE", jobs.tile_size},
           {"SLOT_COUNT", jobs.slot_count},
           {"PASS_COUNT", jobs.pass_count},
           {"OUTPUTS_PER_PASS", jobs.outputs_per_pass},
           {"DICTIONARY_SIZE", dictionary_size}}});
  const auto upload = [&](const auto& list) { return Array::copy_of(list, device); };
  const std::span job_words(reinterpret_cast<const int32_t*>(jobs.jobs.data()),
                            jobs.jobs.size() * sizeof(TensorJobTable::Job) / sizeof(int32_t));
  return {kernel,
          warp_count * warp_size,
          jobs.pass_count * warp_count * warp_size,
          shared_size * element_bytes,
          {upload(jobs.job_offsets), upload(jobs.load_offsets), upload(job_words), upload(jobs.terms),
           upload_coefficients(device, product.type(), jobs.coefficients), upload(jobs.slot_offsets),
           upload(jobs.output_slots)}};
}

OperatorKernel choose_operator_kernel(const OperatorProduct& product, const OperatorKernelKey& key) {
  const BlockTensor& tensor = product.tensor;
  const int64_t steps = key.steps;
  const int64_t register_bytes =
      (tensor.factor_count + tensor.shape.rows + tensor.shape.columns) * size_of(product.type());
  const bool coefficients_fit_float =
      std::ranges::all_of(tensor.terms, [](const blocks::Term& term) { return std::abs(term.coefficient) < FLT_MAX; });
  if (tensor.form == BlockTensor::sparse && register_bytes <= 512 && tensor.terms.size() <= 2048 &&
      std::ssize(tensor.terms) > 2 * tensor.factor_count + tensor.shape.rows && coefficients_fit_float)
    return prepare_unrolled_kernel(product, key);
  if (tensor.form != BlockTensor::sparse || tensor.terms.empty() || tensor.shape.columns > TensorJobTable::max_inputs)
    return prepare_entry_kernel(product);
  // Estimated costs per row, in cycles of the cache that limits both kernels.
  const int64_t entry_kernel_cost = 4 * steps * count_max_terms_per_output(tensor) * tensor.shape.rows / 3;
  const int64_t tensor_kernel_cost =
      TensorJobTable::count_input_sets(tensor) * (steps + 2) * 8 + std::ssize(tensor.terms) / 2;
  return entry_kernel_cost < tensor_kernel_cost ? prepare_entry_kernel(product) : prepare_tensor_kernel(product, key);
}

}  // namespace

void multiply_operator_blocks_on_gpu(const OperatorProduct& product) {
  const Device& device = product.device();
  const RowWorkList& work = product.work;
  const auto& [offsets, columns, order] = work.csr;
  const OperatorKernelKey key(product);
  const OperatorKernel& chosen = product.tensor.derived.get<KernelMemo<OperatorKernelKey, OperatorKernel>>().get(
      key, [&] { return choose_operator_kernel(product, key); });
  const std::vector<Argument> tables(chosen.tables.begin(), chosen.tables.end());
  const Grid grid{divide_up(work.work_item_count() * chosen.threads_per_work_item, chosen.group_size),
                  chosen.group_size, chosen.shared_bytes};
  chosen.kernel.launch_with(tables, device, grid, work.row_count(), offsets, columns, order, work.segment_count(),
                            work.segment_rows, work.segment_offsets, product.factors, product.x, product.x.stride(),
                            product.alpha_argument(), product.beta_argument(), product.y, product.y.stride(),
                            product.segment_sums);
}

}  // namespace sparsa::detail::operator_products
