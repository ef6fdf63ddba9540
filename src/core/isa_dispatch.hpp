#pragma once

namespace sparsa::detail {

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
template <auto Loop, class = decltype(Loop)>
struct WithAvx2;

template <auto Loop, class Result, class... Args>
struct WithAvx2<Loop, Result (*)(Args...)> {
  [[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::flatten]] static Result run(Args... args) { return Loop(args...); }
};

/// Returns the variant of the function `Loop` for this CPU's instruction set: one compiled for AVX2 and BMI2, with all
/// its callees inlined, if the CPU supports them, and otherwise `Loop` itself.
template <auto Loop>
decltype(Loop) select_isa_variant() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") ? WithAvx2<Loop>::run : Loop;
}
#else
template <auto Loop>
decltype(Loop) select_isa_variant() {
  return Loop;
}
#endif

}  // namespace sparsa::detail
