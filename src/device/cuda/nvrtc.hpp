#pragma once

#include <cstddef>
#include <string>

#include "core/shared_library.hpp"

namespace sparsa::detail::cuda {

/// NVIDIA's run-time compiler. It needs no GPU.
class Nvrtc {
 public:
  /// Loads the newest installed release that compiles for `architecture`, and whose output a driver for CUDA
  /// `driver_major` runs. Throws a DeviceError if there is none.
  static Nvrtc load(int driver_major, int architecture);

  /// Such as "13.0".
  [[nodiscard]] const std::string& version() const { return version_; }

  /// Returns a cubin or PTX for `source`, a specialized kernel file, from the disk cache if possible. `architecture` is
  /// 90 for compute capability 9.0.
  [[nodiscard]] std::string compile(const std::string& source, int architecture) const;

 private:
  explicit Nvrtc(SharedLibrary library);

  /// The newest supported architecture that is not newer than `architecture`, or 0.
  [[nodiscard]] int find_target(int architecture) const;

  [[nodiscard]] std::string run_compiler(const std::string& source, const std::string& target, bool to_ptx) const;

  SharedLibrary library_;
  std::string version_;
  int (*get_version_)(int*, int*) = library_["nvrtcVersion"];
  int (*count_architectures_)(int*) = library_["nvrtcGetNumSupportedArchs"];
  int (*get_architectures_)(int*) = library_["nvrtcGetSupportedArchs"];
  const char* (*get_error_string_)(int) = library_["nvrtcGetErrorString"];
  int (*create_program_)(void**, const char*, const char*, int, const char* const*,
                         const char* const*) = library_["nvrtcCreateProgram"];
  int (*destroy_program_)(void**) = library_["nvrtcDestroyProgram"];
  int (*compile_program_)(void*, int, const char* const*) = library_["nvrtcCompileProgram"];

  /// The pair of NVRTC functions that retrieves one output of a compilation.
  struct Output {
    int (*get_size)(void*, std::size_t*);
    int (*get)(void*, char*);

    [[nodiscard]] std::string read(void* program) const;
  };
  Output log_{library_["nvrtcGetProgramLogSize"], library_["nvrtcGetProgramLog"]};
  Output cubin_{library_["nvrtcGetCUBINSize"], library_["nvrtcGetCUBIN"]};
  Output ptx_{library_["nvrtcGetPTXSize"], library_["nvrtcGetPTX"]};
};

}  // namespace sparsa::detail::cuda
