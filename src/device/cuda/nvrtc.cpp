#include "device/cuda/nvrtc.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "device/kernel_cache.hpp"
#include "kernels.hpp"

namespace sparsa::detail::cuda {
namespace {

constexpr int min_cuda_major = 12;

/// Loads NVRTC of release `major` from the library search path, or else from the CUDA toolkit.
std::optional<SharedLibrary> find_library(int major) {
  const char* home = std::getenv("CUDA_HOME");
  const std::string name = fmt::format("libnvrtc.so.{}", major);
  try {
    return SharedLibrary({name, fmt::format("{}/lib64/{}", home != nullptr ? home : "/usr/local/cuda", name)}, {});
  } catch (const DeviceError&) {
    return {};
  }
}

}  // namespace

Nvrtc Nvrtc::load(int driver_major, int architecture) {
  if (driver_major < min_cuda_major) {
    fail<DeviceError>("CUDA is not available: the driver is for CUDA {}, older than {}", driver_major, min_cuda_major);
  }
  int max_major = driver_major;
  for (int major = driver_major; major >= min_cuda_major; --major) {
    const std::optional<SharedLibrary> library = find_library(major);
    if (!library) continue;
    if (Nvrtc compiler(*library); compiler.find_target(architecture) != 0) return compiler;
    max_major = std::max(major - 1, min_cuda_major);
  }
  fail<DeviceError>(
      "CUDA is not available: this driver and a GPU of compute capability {}.{} need NVRTC {} or older, from the CUDA "
      "toolkit (set CUDA_HOME) or from NVIDIA's pip package nvidia-cuda-nvrtc{}",
      architecture / 10, architecture % 10, max_major, max_major == 12 ? "-cu12" : "");
}

Nvrtc::Nvrtc(SharedLibrary library) : library_(std::move(library)) {
  int major = 0;
  int minor = 0;
  get_version_(&major, &minor);
  version_ = fmt::format("{}.{}", major, minor);

  // NVRTC loads its builtins library by name, and some releases do not search their own directory, so preload it. If it
  // is missing, NVRTC reports that when it compiles.
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(get_version_), &found);
  dlopen(std::filesystem::path(found.dli_fname).replace_filename("libnvrtc-builtins.so." + version_).c_str(), RTLD_NOW);
}

int Nvrtc::find_target(int architecture) const {
  int count = 0;
  count_architectures_(&count);
  std::vector<int> supported(count);
  get_architectures_(supported.data());
  const auto first_newer = std::ranges::upper_bound(supported, architecture);
  return first_newer == supported.begin() ? 0 : *std::prev(first_newer);
}

std::string Nvrtc::compile(const std::string& source, int architecture) const {
  // For a GPU that is newer than the compiler, emit PTX, which the driver compiles to machine code.
  const int nearest = find_target(architecture);
  const bool to_ptx = nearest != architecture;
  const std::string target = fmt::format("--gpu-architecture={}_{}", to_ptx ? "compute" : "sm", nearest);

  const std::string full_source = std::string(kernels::cuda.source) + source;
  const CacheEntry entry({"nvrtc", version_, target, full_source});
  if (auto binary = entry.load()) return std::move(*binary);
  std::string binary = run_compiler(full_source, target, to_ptx);
  entry.store(binary);
  return binary;
}

std::string Nvrtc::run_compiler(const std::string& source, const std::string& target, bool to_ptx) const {
  void* program = nullptr;
  int status = create_program_(&program, source.c_str(), "prelude", 0, nullptr, nullptr);
  if (status != 0) fail<DeviceError>("NVRTC failed: {}", get_error_string_(status));
  const std::unique_ptr<void*, decltype(destroy_program_)> cleanup(&program, destroy_program_);
  const char* options[] = {target.c_str()};
  status = compile_program_(program, 1, options);
  if (status != 0) fail<DeviceError>("NVRTC failed: {}\n{}", get_error_string_(status), log_.read(program).c_str());
  return (to_ptx ? ptx_ : cubin_).read(program);
}

std::string Nvrtc::Output::read(void* program) const {
  std::size_t size = 0;
  get_size(program, &size);
  std::string bytes(size, '\0');
  get(program, bytes.data());
  return bytes;
}

}  // namespace sparsa::detail::cuda
