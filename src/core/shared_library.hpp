#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "core/fail.hpp"

namespace sparsa::detail {

/// A library loaded at run time, so that Sparsa starts on machines that lack it. It is never unloaded.
class SharedLibrary {
 public:
  /// Loads the first of `candidates` that exists. If none does, the DeviceError starts with `advice`.
  SharedLibrary(const std::vector<std::string>& candidates, const std::string& advice) {
    std::string first_error;
    for (const std::string& candidate : candidates) {
      handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) {
        name_ = candidate;
        return;
      }
      if (first_error.empty()) first_error = dlerror();
    }
    fail<DeviceError>("{} ({})", advice, first_error);
  }

  /// Converts to the function pointer that it initializes.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  Symbol operator[](const char* symbol) const {
    void* address = dlsym(handle_, symbol);
    if (address == nullptr) fail<DeviceError>("{} is too old: it lacks {}", name_, symbol);
    return {address};
  }

 private:
  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace sparsa::detail
