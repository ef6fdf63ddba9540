#include "linalg/vector_space.hpp"

#include <algorithm>
#include <bit>

#include "core/dispatch.hpp"
#include "device/primitives/primitives.hpp"
#include "device/program.hpp"

namespace sparsa::detail::linalg {
namespace {

/// There are few parts, because each group adds up the partial sums of all. Their number does not depend on the host's
/// threads, so neither do the sums.
Grid choose_sum_grid(const Device& device, int64_t element_count) {
  if (device.backend() == Backend::cpu) {
    return {.groups = element_count < 4096 ? 1 : std::min<int64_t>(ceil_power_of_two(element_count / 4096 + 1), 128)};
  }
  const bool is_native = device.context().limits().has_native_warps;
  const int group_size = is_native ? 1024 : device.info().is_gpu ? 256 : 64;
  const int64_t max_group_count = int64_t{device.info().compute_units} * (is_native ? 2 : 8);
  return {std::clamp<int64_t>(divide_up(element_count, group_size), 1, max_group_count), group_size};
}

/// Replaces `values` by their sums over the ranks. The imaginary parts are sent only for a complex type.
void all_reduce_values(const Communicator& communicator, Type type, std::span<std::complex<double>> values) {
  if (communicator.size() == 1 || values.empty()) return;
  const std::size_t part_count = is_complex(type) ? 2 : 1;
  std::vector<double> parts(part_count * values.size());
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] = i % part_count == 0 ? values[i / part_count].real() : values[i / 2].imag();
  communicator.sum(parts);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = {parts[part_count * i], part_count == 2 ? parts[2 * i + 1] : 0};
}

}  // namespace

VectorSpace::VectorSpace(Type type, Device device, int64_t row_count, int width, Communicator communicator)
    : type_(type),
      device_(std::move(device)),
      row_count_(row_count),
      width_(width),
      communicator_(std::move(communicator)),
      grid_(choose_sum_grid(device_, element_count())),
      code_(type, width) {
  const int64_t table_size = slot_count * width;
  const bool is_on_host = device_.backend() == Backend::cpu;
  const int64_t buffer_size = table_size * (is_on_host ? 1 : 1 + grid_.groups);
  for (Array& buffer : buffers_) buffer = Array::uninitialized(type, buffer_size, device_);
  fill(buffers_[0].slice(0, table_size), 0);
  if (is_on_host) {
    host_runner_ = HostPassRunner::create(type, row_count, width, grid_.groups);
  } else {
    host_buffer_ = communicator_.size() > 1 ? allocate_pinned_array(type, buffer_size, device_)
                                            : Array::uninitialized(type, buffer_size);
  }
}

VectorSpace::~VectorSpace() {
  try {
    if (communicator_.size() > 1) device_.synchronize();  // After a failure, an upload may still read `host_buffer_`.
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a device that has failed reads nothing more
  }
}

DeviceScalar VectorSpace::make_scalar() {
  if (scalar_count_ == slot_count) fail<Error>("make_scalar: a VectorSpace has at most {} scalars", slot_count);
  return DeviceScalar(scalar_count_++);
}

void VectorSpace::multiply(const LinearOperator& a, const DeviceVector& x, const DeviceVector& y) {
  goes_backward_ = true;  // Products write y from its start to its end.
  if (width_ == 1) return a->multiply(x.array(), y.array());
  const Shape shape{row_count_, width_};
  a->multiply_dense(DenseMatrix::row_major(x.array(), shape), DenseMatrix::row_major(y.array(), shape));
}

ColumnValues VectorSpace::read(const DeviceScalar& scalar) {
  const bool is_on_host = device_.backend() == Backend::cpu;
  if (!is_on_host) download_scalars();
  ColumnValues values = {};
  dispatch(FloatingTypes{}, type_, [&]<class T>() {
    const T* table = (is_on_host ? buffers_[0] : host_buffer_).data<T>();
    for (int column = 0; column < width_; ++column)
      values.at(column) = std::real(table[scalar.slot() * width_ + column]);
  });
  return values;
}

void VectorSpace::all_reduce(const Array& values) const {
  if (communicator_.size() == 1) return;
  dispatch(FloatingTypes{}, type_, [&]<class T>() {
    std::vector<T> elements = values.to_vector<T>();
    std::vector<std::complex<double>> sums(elements.begin(), elements.end());
    all_reduce_values(communicator_, type_, sums);
    std::ranges::transform(sums, elements.begin(), [](std::complex<double> sum) { return Scalar(sum).as<T>(); });
    values.assign(elements);
  });
}

void VectorSpace::flush() {
  if (code_.scalar_instructions().empty() && code_.vector_instructions().empty()) return;
  host_runner_ ? run_on_cpu() : launch_on_gpu();
  code_.clear();
}

void VectorSpace::run_on_cpu() {
  host_runner_->run(code_, buffers_[0], buffers_[1]);
  if (code_.sum_slots() == 0) return;
  if (communicator_.size() > 1) all_reduce(buffers_[1].slice(0, std::popcount(code_.sum_slots()) * width_));
  for (std::uint32_t slots = code_.sum_slots(); slots != 0; slots &= slots - 1) {
    const int slot = std::countr_zero(slots);
    std::copy_n(get_host_pointer(buffers_[1], code_.get_sum_position(slot) * width_), width_ * size_of(type_),
                get_host_pointer(buffers_[0], slot * width_));
  }
}

void VectorSpace::launch_on_gpu() {
  static const KernelMemo<std::pair<Context*, std::string>> compiled_passes;
  const Kernel& kernel = compiled_passes.get({&device_.context(), code_.make_key()}, [&] {
    return Program(device_, kernels::fused_pass, specialize_pass_kernel(code_, grid_.group_size))
        .kernel("run_fused_pass");
  });
  const bool has_vector_statements = !code_.vector_instructions().empty();
  const int64_t count = has_vector_statements ? element_count() : 0;
  const int64_t step = grid_.groups * grid_.group_size;
  const bool goes_backward = has_vector_statements && std::exchange(goes_backward_, !goes_backward_);
  kernel.launch_with(code_.arguments(), device_, {has_vector_statements ? grid_.groups : 1, grid_.group_size}, count,
                     goes_backward ? (count - 1) / step * step : 0, goes_backward ? -step : step, grid_.groups * width_,
                     int64_t{pending_slots_}, buffers_[0], buffers_[1]);
  std::swap(buffers_[0], buffers_[1]);
  pending_slots_ = code_.sum_slots();
  if (communicator_.size() == 1 || pending_slots_ == 0) return;
  download_scalars();
  pending_slots_ = 0;
  // The next download waits for this upload, before it overwrites the host's buffer.
  device_.context().start_upload(device_.native_stream(), to_pointer(host_buffer_.address()),
                                 buffers_[0].address_for(device_), slot_count * width_ * size_of(type_));
}

void VectorSpace::download_scalars() {
  const int64_t table_size = slot_count * width_;
  const int64_t pair_size = 2 * grid_.groups * width_;
  const int sum_count = std::popcount(pending_slots_);
  const int64_t used_size = table_size + divide_up(sum_count, 2) * pair_size;
  host_buffer_.slice(0, used_size).assign(buffers_[0].slice(0, used_size));
  dispatch(FloatingTypes{}, type_, [&]<class T>() {
    T* const table = host_buffer_.data<T>();
    std::array<std::complex<double>, std::size_t{slot_count} * max_column_count> totals;
    for (int sum = 0; sum < sum_count; ++sum) {
      const T* partial_sums = table + table_size + sum / 2 * pair_size + sum % 2;
      for (int64_t i = 0; i < grid_.groups * width_; ++i) totals.at(sum * width_ + i % width_) += partial_sums[2 * i];
    }
    all_reduce_values(communicator_, type_, std::span(totals).first(sum_count * width_));
    const std::complex<double>* total = totals.data();
    for (std::uint32_t slots = pending_slots_; slots != 0; slots &= slots - 1) {
      for (int column = 0; column < width_; ++column)
        table[std::countr_zero(slots) * width_ + column] = Scalar(*total++).as<T>();
    }
  });
}

}  // namespace sparsa::detail::linalg
