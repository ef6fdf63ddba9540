#include "support/failing_allocations.hpp"

#include <cstdlib>
#include <new>

namespace sparsa::test {
namespace {

thread_local std::int64_t allocations_before_failure = -1;
thread_local bool failure_happened = false;
thread_local std::int64_t live_allocations = 0;

void* counted_malloc(std::size_t bytes) {
  void* memory = std::malloc(bytes);
  live_allocations += memory != nullptr ? 1 : 0;
  return memory;
}

[[gnu::noinline]] void counted_free(void* memory) {
  live_allocations -= memory != nullptr ? 1 : 0;
  std::free(memory);
}

}  // namespace

FailingAllocation::FailingAllocation(std::int64_t index) {
  allocations_before_failure = index;
  failure_happened = false;
}

FailingAllocation::~FailingAllocation() { allocations_before_failure = -1; }
bool FailingAllocation::has_failed() { return failure_happened; }
std::int64_t FailingAllocation::live_count() { return live_allocations; }

}  // namespace sparsa::test

void* operator new(std::size_t bytes) {
  using namespace sparsa::test;
  const bool fails = allocations_before_failure == 0;
  if (allocations_before_failure >= 0) --allocations_before_failure;
  failure_happened = failure_happened || fails;
  void* memory = fails ? nullptr : counted_malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return sparsa::test::counted_malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { sparsa::test::counted_free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  sparsa::test::counted_free(memory);
}
