#include "products/operator_blocks/tensor_jobs.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "device/program.hpp"

namespace sparsa::detail::operator_products {
namespace {

constexpr int inputs_per_set = 8;
constexpr int terms_per_load = 4;
constexpr std::uint32_t no_slot = 2047;
constexpr std::size_t words_per_load = std::size_t{warp_size} * terms_per_load;

struct TensorTileTerm {
  int32_t output;
  std::uint32_t tile_index;
  double coefficient;
};

/// A job whose terms are not yet assigned to lanes.
struct PendingTensorJob {
  TensorJobTable::Job job;
  int input_set_count = 0;
  std::vector<TensorTileTerm> terms;

  /// The estimated run time, in units of one term.
  [[nodiscard]] int64_t cost() const {
    return int64_t{64} * (std::popcount(job.strip_and_halves & 0xff) + 2) + std::ssize(terms);
  }
};

std::pair<int32_t, int32_t> get_strip_and_input_set(const blocks::Term& term, int factor_sets) {
  return {term.value / (8 * factor_sets), term.input / inputs_per_set};
}

/// Groups `terms` into jobs of one strip and at most `input_sets` input sets.
std::vector<PendingTensorJob> group_terms_into_jobs(std::vector<blocks::Term> terms, int input_sets, int factor_sets) {
  std::ranges::stable_sort(terms, {},
                           [=](const blocks::Term& term) { return get_strip_and_input_set(term, factor_sets); });
  std::vector<PendingTensorJob> pending_jobs;
  std::pair<int32_t, int32_t> last{-1, -1};
  for (const blocks::Term& term : terms) {
    const auto [output, factor, input, coefficient] = term;
    if (const auto [strip, inputs] = get_strip_and_input_set(term, factor_sets); std::pair(strip, inputs) != last) {
      if (strip != last.first || pending_jobs.back().input_set_count == input_sets) pending_jobs.emplace_back();
      PendingTensorJob& pending = pending_jobs.back();
      pending.job.strip_and_halves |= strip << 8;
      pending.job.input_sets[pending.input_set_count / 2] |= static_cast<std::uint32_t>(inputs)
                                                             << pending.input_set_count % 2 * 16;
      ++pending.input_set_count;
      last = {strip, inputs};
    }
    PendingTensorJob& pending = pending_jobs.back();
    const int input_set = pending.input_set_count - 1;
    const int factor_set = factor / 8 % factor_sets;
    pending.job.strip_and_halves |= 1 << (2 * input_set + factor_set / 2);
    // Matches TILE_INDEX in multiply_tensor.cl.
    const int tile_index = ((input_set * factor_sets + factor_set) * 2 + input % 2) * warp_size + factor % 8 * 4 +
                           input % inputs_per_set / 2;
    pending.terms.push_back({output, static_cast<std::uint32_t>(tile_index), coefficient});
  }
  return pending_jobs;
}

/// Allocates the slots of one warp. A job splits the terms of an output into runs for different lanes, and each run
/// needs a separate slot. Every output gets one slot; additional ones are limited to `spare_count` in total.
class TensorSlotAllocator {
 public:
  explicit TensorSlotAllocator(int64_t spare_count) : spare_count_(spare_count) {}

  /// Tries to provide `requested` slots for `output`, and returns how many of them are available.
  int64_t reserve(int32_t output, int64_t requested) {
    std::vector<std::uint32_t>& slots = slots_by_output[output];
    while (std::ssize(slots) < requested && (slots.empty() || spare_count_-- > 0)) slots.push_back(count++);
    return std::min(requested, std::ssize(slots));
  }

  std::map<int32_t, std::vector<std::uint32_t>> slots_by_output;
  std::uint32_t count = 0;

 private:
  int64_t spare_count_;
};

/// Terms of one output that one lane sums into `slot`.
struct TensorTermRun {
  std::span<TensorTileTerm> terms;
  std::uint32_t slot;
};

/// Splits `terms` into runs, and balances the lanes greedily: the longest run goes first, to the lane with the fewest
/// terms.
std::array<std::vector<TensorTermRun>, warp_size> assign_runs_to_lanes(std::vector<TensorTileTerm>& terms,
                                                                       TensorSlotAllocator& allocator) {
  std::ranges::stable_sort(terms, {}, &TensorTileTerm::output);
  const int64_t terms_per_lane = round_up(divide_up(std::ssize(terms), warp_size), terms_per_load);
  std::vector<TensorTermRun> runs;
  for (std::span<TensorTileTerm> remaining = terms; !remaining.empty();) {
    const int32_t output = remaining[0].output;
    const int64_t count = std::ranges::upper_bound(remaining, output, {}, &TensorTileTerm::output) - remaining.begin();
    const int64_t run_count = allocator.reserve(output, divide_up(count, terms_per_lane));
    const int64_t length = std::max(terms_per_lane, divide_up(count, run_count));
    for (int64_t run_index = 0; run_index * length < count; ++run_index) {
      runs.push_back({remaining.subspan(run_index * length, std::min(length, count - run_index * length)),
                      allocator.slots_by_output[output][run_index]});
    }
    remaining = remaining.subspan(count);
  }
  std::ranges::stable_sort(runs, std::greater(), [](const TensorTermRun& run) { return run.terms.size(); });
  std::array<std::vector<TensorTermRun>, warp_size> lanes;
  std::array<std::size_t, warp_size> lengths{};
  for (const TensorTermRun& run : runs) {
    const auto lane = std::ranges::min_element(lengths) - lengths.begin();
    lanes[lane].push_back(run);
    lengths[lane] += run.terms.size();
  }
  return lanes;
}

/// Encodes `pending` and appends it to `table`. A lane's padding terms come after its last slot, so their sum is
/// discarded.
void append_tensor_job(PendingTensorJob& pending, TensorSlotAllocator& allocator, TensorJobTable& table) {
  const std::size_t first = table.terms.size();
  const auto lanes = assign_runs_to_lanes(pending.terms, allocator);
  // Counts the reads of each bank per step and half-warp. Each lane picks the least contended of its next 16 terms.
  std::map<std::array<std::size_t, 3>, int> bank_reads;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    std::size_t step = 0;
    for (const auto& [terms, slot] : lanes[lane]) {
      for (std::size_t i = 0; i < terms.size(); ++i, ++step) {
        const auto get_bank_reads = [&](const TensorTileTerm& term) -> int& {
          return bank_reads[{step, lane / 16, term.tile_index % 16}];
        };
        std::swap(terms[i], *std::ranges::min_element(terms.subspan(i, std::min<std::size_t>(terms.size() - i, 16)), {},
                                                      get_bank_reads));
        ++get_bank_reads(terms[i]);
        const std::size_t load = first + step / terms_per_load * words_per_load;
        table.terms.resize(std::max(table.terms.size(), load + words_per_load),
                           no_slot << 10 | pending.terms[0].tile_index);
        table.coefficients.resize(table.terms.size());
        const std::size_t word_index = load + lane * terms_per_load + step % terms_per_load;
        table.terms[word_index] = (i + 1 == terms.size() ? slot : no_slot) << 10 | terms[i].tile_index;
        table.coefficients[word_index] = terms[i].coefficient;
      }
    }
  }
  pending.job.load_count = static_cast<int32_t>((table.terms.size() - first) / words_per_load);
  table.jobs.push_back(pending.job);
  table.max_input_sets = std::max(table.max_input_sets, pending.input_set_count);
}

/// Replaces the per-term coefficients by a dictionary of the distinct values, if there are few enough for shared
/// memory.
void build_coefficient_dictionary(TensorJobTable& table) {
  std::map<double, std::uint32_t> indices;
  for (const double coefficient : table.coefficients) {
    indices.try_emplace(coefficient, indices.size());
    table.has_coefficient_dictionary = std::ssize(indices) <= TensorJobTable::max_shared_coefficients;
    if (!table.has_coefficient_dictionary) return;
  }
  for (std::size_t i = 0; i < table.coefficients.size(); ++i) table.terms[i] |= indices[table.coefficients[i]] << 21;
  table.coefficients.resize(indices.size());
  for (const auto& [coefficient, index] : indices) table.coefficients[index] = coefficient;
}

}  // namespace

int64_t TensorJobTable::count_input_sets(const BlockTensor& tensor) {
  std::vector<std::pair<int32_t, int32_t>> keys(tensor.terms.size());
  std::ranges::transform(tensor.terms, keys.begin(),
                         [](const blocks::Term& term) { return get_strip_and_input_set(term, 4); });
  std::ranges::sort(keys);
  return std::unique(keys.begin(), keys.end()) - keys.begin();
}

TensorJobTable::TensorJobTable(const BlockTensor& tensor, int warp_count, int factor_sets, int input_sets,
                               int64_t capacity) {
  const int64_t max_tile_size = int64_t{input_sets} * factor_sets * 8 * inputs_per_set;
  pass_count = divide_up(tensor.shape.rows, std::min(max_outputs_per_pass, (capacity - max_tile_size) * 7 / 8));
  outputs_per_pass = divide_up(tensor.shape.rows, pass_count);
  const int64_t spare_slots = std::min<int64_t>(256, capacity - max_tile_size - outputs_per_pass);

  std::vector<TensorSlotAllocator> allocators;
  for (int64_t pass = 0; pass < pass_count; ++pass) {
    const auto find_first_term = [&](int64_t p) {
      return std::ranges::lower_bound(tensor.terms, p * outputs_per_pass, {}, &blocks::Term::output);
    };
    std::vector<PendingTensorJob> pass_jobs =
        group_terms_into_jobs({find_first_term(pass), find_first_term(pass + 1)}, input_sets, factor_sets);
    int64_t total_cost = 0;
    for (const PendingTensorJob& pending : pass_jobs) total_cost += pending.cost();
    auto next = pass_jobs.begin();
    for (int64_t warp_index = 0, assigned_cost = 0; warp_index < warp_count; ++warp_index) {
      load_offsets.push_back(static_cast<int32_t>(terms.size() / words_per_load));
      TensorSlotAllocator& allocator = allocators.emplace_back(spare_slots);
      for (; next != pass_jobs.end() && (assigned_cost + next->cost() / 2) * warp_count < total_cost * (warp_index + 1);
           ++next) {
        assigned_cost += next->cost();
        append_tensor_job(*next, allocator, *this);
      }
      job_offsets.push_back(static_cast<int32_t>(jobs.size()));
      slot_count = std::max<int64_t>(slot_count, allocator.count);
    }
  }
  tile_size = max_tile_size / input_sets * max_input_sets;
  for (int32_t output = 0; output < tensor.shape.rows; ++output) {
    for (int warp_index = 0; warp_index < warp_count; ++warp_index) {
      for (const std::uint32_t slot :
           allocators[output / outputs_per_pass * warp_count + warp_index].slots_by_output[output]) {
        output_slots.push_back(static_cast<int32_t>(warp_index * (tile_size + slot_count) + slot));
      }
    }
    slot_offsets.push_back(static_cast<int32_t>(output_slots.size()));
  }
  build_coefficient_dictionary(*this);
  // Padding, because the kernel prefetches one job and one load of terms.
  jobs.emplace_back();
  terms.resize(terms.size() + words_per_load);
}

}  // namespace sparsa::detail::operator_products
