#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "device/cuda/driver.hpp"

namespace sparsa::detail::cuda {

/// Lets CUDA graphs share the ownership of memory, through the driver's user objects.
///
/// The driver destroys a user object on a thread that must not call CUDA. So the destructor only moves the reference to
/// a list, and a later call of `drop_expired` frees the memory.
class GraphReferences {
 public:
  void add(void* graph, const std::shared_ptr<void>& memory) {
    auto reference = std::make_unique<Reference>(this, memory);
    void* object = nullptr;
    driver().check(driver().user_object_create(&object, reference.get(), expire, 1, user_object_no_destructor_sync),
                   "creating a user object");
    reference.release();  // NOLINT(bugprone-unused-return-value): the user object owns it
    const Result result = driver().graph_retain_user_object(graph, object, 1, 0);
    driver().user_object_release(object, 1);
    driver().check(result, "attaching memory to a graph");
  }

  void drop_expired() {
    for (Reference* reference = expired_.exchange(nullptr); reference != nullptr;) {
      delete std::exchange(reference, reference->next);
    }
  }

 private:
  struct Reference {
    GraphReferences* list;
    std::shared_ptr<void> memory;
    Reference* next = nullptr;
  };

  static void expire(void* pointer) {
    auto* reference = static_cast<Reference*>(pointer);
    while (!reference->list->expired_.compare_exchange_weak(reference->next, reference)) {
    }
  }

  std::atomic<Reference*> expired_ = nullptr;
};

}  // namespace sparsa::detail::cuda
