#include "cusparse_candidates.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "report.hpp"

namespace sparsa::cli {
namespace {

using std::int64_t;

// From cusparse.h and library_types.h.
constexpr int index_32 = 2;
constexpr int base_zero = 0;
constexpr int coo_alg1 = 1;
constexpr int csr_alg1 = 2;
constexpr int csr_alg2 = 3;
constexpr int sell_alg1 = 5;

int to_cuda_data_type(Type type) {
  return type == Type::float32 ? 0 : type == Type::float64 ? 1 : type == Type::complex64 ? 4 : 5;
}

void* load_cusparse() {
  const char* home = std::getenv("CUDA_HOME");
  const std::string toolkit_path =
      fmt::format("{}/lib64/libcusparse.so.12", home != nullptr ? home : "/usr/local/cuda");
  for (const char* name : {"libcusparse.so.12", toolkit_path.c_str()}) {
    if (void* library = dlopen(name, RTLD_NOW)) return library;
  }
  throw DeviceError("libcusparse.so.12 was not found");
}

template <class... Args>
auto* find_cusparse_function(const char* name) {
  static void* const library = load_cusparse();
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) throw DeviceError(fmt::format("the installed cuSPARSE is too old: it lacks {}", name));
  return reinterpret_cast<int (*)(Args...)>(symbol);
}

template <class... Args>
void call_cusparse(const char* name, Args... args) {
  if (const int status = find_cusparse_function<Args...>(name)(args...))
    throw DeviceError(fmt::format("{} failed with status {}", name, status));
}

/// Calls a cusparseCreate* function. The object is never destroyed, because the process exits soon after.
template <class... Args>
void* create_cusparse_object(const char* name, Args... args) {
  void* object = nullptr;
  call_cusparse(name, &object, args...);
  return object;
}

void* get_data_pointer(const Array& array) {
  return static_cast<std::byte*>(array.address().base) + array.address().offset;
}

class CusparseCandidateBuilder {
 public:
  CusparseCandidateBuilder(const Array& x, const Array& y)
      : device_(x.device()),
        type_(to_cuda_data_type(x.type())),
        scalars_(Array::copy_of<std::int16_t>({1, 0}).converted(x.type())),
        x_(create_cusparse_object("cusparseCreateDnVec", x.size(), get_data_pointer(x), type_)),
        y_(create_cusparse_object("cusparseCreateDnVec", y.size(), get_data_pointer(y), type_)) {}

  /// Adds a candidate, unless cuSPARSE rejects this combination. `operation` is a cusparseOperation_t, and `arrays`
  /// keeps alive the memory that the descriptor `matrix` references.
  void add_candidate(const char* name, int operation, void* matrix, int algorithm, std::vector<Array> arrays) {
    void* const beta = get_data_pointer(scalars_.slice(1, 1));
    const auto call_with_spmv_arguments = [=, handle = handle_, scalars = scalars_, x = x_, y = y_, type = type_](
                                              const auto& function, auto last) {
      return function(handle, operation, get_data_pointer(scalars), matrix, x, beta, y, type, algorithm, last);
    };
    const auto find_spmv_function = []<class Last>(const char* symbol_name, Last /*last*/) {
      return find_cusparse_function<void*, int, void*, void*, void*, void*, void*, int, int, Last>(symbol_name);
    };
    std::size_t size = 0;
    if (call_with_spmv_arguments(find_spmv_function("cusparseSpMV_bufferSize", &size), &size) != 0) return;
    void* buffer = get_data_pointer(
        arrays.emplace_back(Array::uninitialized(Type::int8, static_cast<int64_t>(size) + 16, device_)));
    // The status is ignored, because some formats have no preprocessing step.
    call_with_spmv_arguments(find_spmv_function("cusparseSpMV_preprocess", buffer), buffer);
    auto* const multiply = find_spmv_function("cusparseSpMV", buffer);
    if (call_with_spmv_arguments(multiply, buffer) != 0) return;
    candidates.push_back(
        {name, [=, referenced_arrays = std::move(arrays)] { call_with_spmv_arguments(multiply, buffer); }});
  }

  void add_csr_and_coo(const Matrix& csr, int operation) {
    const auto [rows, columns] = csr.shape();
    for (const auto& [name, algorithm] : {std::pair("CSR 1", csr_alg1), {"CSR 2", csr_alg2}}) {
      add_candidate(name, operation,
                    create_cusparse_object("cusparseCreateCsr", rows, columns, csr.nnz(),
                                           get_data_pointer(csr.offsets()), get_data_pointer(csr.columns()),
                                           get_data_pointer(csr.values()), index_32, index_32, base_zero, type_),
                    algorithm, {csr.offsets(), csr.columns(), csr.values()});
    }
    const Matrix coo = to_coo(csr);
    add_candidate("COO", operation,
                  create_cusparse_object("cusparseCreateCoo", rows, columns, coo.nnz(), get_data_pointer(coo.rows()),
                                         get_data_pointer(coo.columns()), get_data_pointer(coo.values()), index_32,
                                         base_zero, type_),
                  coo_alg1, {coo.rows(), coo.columns(), coo.values()});
  }

  /// Adds the sliced ELL format, unless padding would more than double the number of stored entries.
  void add_sliced_ell(const Matrix& csr) {
    constexpr int64_t slice_height = 32;
    const auto [rows, columns] = csr.shape();
    const auto offsets = csr.offsets().to_vector<std::int32_t>();
    std::vector<std::int32_t> slice_offsets{0};
    for (int64_t first = 0; first < rows; first += slice_height) {
      int64_t width = 0;
      for (int64_t row = first; row < std::min(first + slice_height, rows); ++row) {
        width = std::max<int64_t>(width, offsets[row + 1] - offsets[row]);
      }
      if (slice_offsets.back() + width * slice_height > std::min<int64_t>(2 * csr.nnz(), INT32_MAX)) return;
      slice_offsets.push_back(static_cast<std::int32_t>(slice_offsets.back() + width * slice_height));
    }
    const Matrix host = csr.to(Device());
    const int64_t slot_count = slice_offsets.back();
    const int64_t value_bytes = size_of(csr.type());
    std::vector<std::int32_t> slot_columns(slot_count, -1);
    const Array slot_values = Array::zeros(csr.type(), slot_count);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
        const int64_t slot =
            slice_offsets[row / slice_height] + (entry - offsets[row]) * slice_height + row % slice_height;
        slot_columns[slot] = host.columns().data<std::int32_t>()[entry];
        std::copy_n(static_cast<const std::byte*>(get_data_pointer(host.values())) + entry * value_bytes, value_bytes,
                    static_cast<std::byte*>(get_data_pointer(slot_values)) + slot * value_bytes);
      }
    }
    const std::vector<Array> arrays{Array::copy_of(slice_offsets, device_), Array::copy_of(slot_columns, device_),
                                    slot_values.to(device_)};
    add_candidate("sliced ELL", 0,
                  create_cusparse_object("cusparseCreateSlicedEll", rows, columns, csr.nnz(), slot_count, slice_height,
                                         get_data_pointer(arrays[0]), get_data_pointer(arrays[1]),
                                         get_data_pointer(arrays[2]), index_32, index_32, base_zero, type_),
                  sell_alg1, arrays);
  }

  std::vector<BenchmarkCandidate> candidates;

 private:
  Device device_;
  int type_;
  Array scalars_;  // Alpha and beta.
  void* handle_ = create_cusparse_object("cusparseCreate");
  void* x_;
  void* y_;
};

}  // namespace

std::vector<BenchmarkCandidate> prepare_cusparse_candidates(const Matrix& a, const Array& x, const Array& y) {
  // A matrix that was read and then transposed is CSC, which cuSPARSE is given as the transpose of CSR.
  const bool is_transposed = a.format() == Format::csc;
  const Matrix csr = is_transposed ? transposed(a) : a;
  if (is_integer(x.type())) throw DeviceError(fmt::format("cuSPARSE does not support the type {}", name_of(x.type())));
  if (csr.offsets().type() != Type::int32 || csr.columns().type() != Type::int32 || csr.nnz() == 0) {
    throw DeviceError(
        fmt::format("the comparison requires int32 indices and nnz in [1, 2^31 - 1], got nnz = {}", csr.nnz()));
  }
  // cuSPARSE works in the current context.
  reinterpret_cast<int (*)(void*)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxSetCurrent"))(
      a.device().native_context());
  CusparseCandidateBuilder builder(x, y);
  builder.add_csr_and_coo(csr, is_transposed ? (a.is_conjugated() ? 2 : 1) : 0);
  if (!is_transposed) builder.add_sliced_ell(csr);
  return builder.candidates;
}

}  // namespace sparsa::cli
