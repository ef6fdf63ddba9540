#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <typeindex>

namespace sparsa::detail {

/// A thread-safe cache of data that higher layers compute from a matrix's structure. It holds at most one object per
/// type, and is shared by the copies of the matrix.
class DerivedCache {
 public:
  /// Returns the cached object, constructing it from `args` on first use.
  template <class Derived, class... Args>
  const Derived& get(const Args&... args) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const void>& derived = objects_[typeid(Derived)];
    if (!derived) derived = std::make_shared<const Derived>(args...);
    return *static_cast<const Derived*>(derived.get());
  }

  template <class Derived>
  bool has() {
    const std::lock_guard lock(mutex_);
    const auto found = objects_.find(typeid(Derived));
    return found != objects_.end() && found->second != nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<std::type_index, std::shared_ptr<const void>> objects_;
};

}  // namespace sparsa::detail
