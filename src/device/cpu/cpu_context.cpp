#include <hwy/targets.h>
#include <omp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "device/context.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

constexpr int64_t cache_line_bytes = 64;
constexpr int64_t huge_page_bytes = int64_t{2} << 20;

class CpuKernel final : public CompiledKernel {
 public:
  CpuKernel(KernelSignature signature, HostKernel kernel) : CompiledKernel(std::move(signature)), kernel_(kernel) {}

  void enqueue(const Device& /*device*/, const Grid& grid, std::span<const Argument> arguments) override {
    std::array<void*, max_kernel_arguments> pointers;
    std::array<const void*, max_kernel_arguments> values;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Argument& argument = arguments[i];
      if (argument.array != nullptr) pointers.at(i) = to_pointer(argument.array->address());
      values.at(i) = argument.array != nullptr ? static_cast<const void*>(&pointers[i]) : argument.bytes;
    }
    int64_t items = 0;
    std::memcpy(&items, values[0], sizeof items);
    parallel_for_ranges(items, grid.host_grain, [&](int64_t begin, int64_t end) { kernel_({begin, end}, &values[1]); });
  }

 private:
  HostKernel kernel_;
};

DeviceInfo describe_host() {
  const int64_t targets = hwy::SupportedTargets();
  return {.backend = Backend::cpu,
          .name = "cpu",
          .model = fmt::format("host processor, {}", hwy::TargetName(targets & -targets)),
          .compute_units = omp_get_max_threads(),
          .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE)};
}

class CpuContext final : public Context {
 public:
  CpuContext() : Context(describe_host(), {}) {
    // A forked child lacks the threads of GCC's OpenMP, which would wait for them forever.
    pthread_atfork(nullptr, nullptr, [] { omp_set_num_threads(1); });
  }

  [[nodiscard]] void* native() const override { return nullptr; }
  [[nodiscard]] Stream default_stream() const override { return nullptr; }
  std::shared_ptr<void> create_stream() override { return nullptr; }
  void synchronize(Stream /*stream*/) override {}

  void* allocate(int64_t bytes) override {
    const bool huge = bytes >= 2 * huge_page_bytes;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? huge_page_bytes : cache_line_bytes, bytes) != 0) return nullptr;
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
  }

  void free(void* memory) noexcept override { std::free(memory); }

  std::shared_ptr<void> allocate_pinned(int64_t bytes) override { return std::make_shared<std::byte[]>(bytes); }

  void start_upload(Stream stream, const void* from, Address to, int64_t bytes) override {
    copy(stream, {const_cast<void*>(from)}, to, bytes);
  }

  void download(Stream stream, Address from, void* to, int64_t bytes) override { copy(stream, from, {to}, bytes); }

  void copy(Stream /*stream*/, Address from, Address to, int64_t bytes) override {
    parallel_for_ranges(bytes, huge_page_bytes, [&](int64_t begin, int64_t end) {
      std::memcpy(to_pointer({to.base, to.offset + begin}), to_pointer({from.base, from.offset + begin}), end - begin);
    });
  }

  void fill(Stream /*stream*/, Address to, std::uint8_t byte, int64_t bytes) override {
    parallel_for_ranges(bytes, huge_page_bytes, [&](int64_t begin, int64_t end) {
      std::memset(to_pointer({to.base, to.offset + begin}), byte, end - begin);
    });
  }

 private:
  Module build(const KernelFile& file, const Specialization& specialization) override {
    const std::vector<HostKernel> kernels = file.host_kernels(specialization);
    Module module;
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const KernelDeclaration& declaration = file.declarations[i];
      module.emplace(declaration.name,
                     std::make_unique<CpuKernel>(KernelSignature(file.path, declaration, specialization), kernels[i]));
    }
    return module;
  }
};

}  // namespace
}  // namespace backends

Context& get_cpu_context() {
  static auto* const context = new backends::CpuContext;
  return *context;
}

}  // namespace sparsa::detail
