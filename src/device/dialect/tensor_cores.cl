// Double-precision matrix multiply-accumulate (MMA) across a warp: on the tensor cores from compute capability 8.0 on,
// and otherwise emulated with shuffles.
//
// warp_mma computes C += A_d B_d for each d < `depth` (1 or 2), where A_d is 16 x 4, B_d is 4 x 8 and C is 16 x 8. Lane
// 4 g + t has these fragments:
//
//   left[2 d], left[2 d + 1]   A_d(g, t), A_d(g + 8, t)
//   right[d]                   B_d(t, g)
//   sums[0 .. 3]               C(g, 2 t), C(g, 2 t + 1), C(g + 8, 2 t), C(g + 8, 2 t + 1)
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
FUNCTION void warp_mma(Warp warp, Int depth, const double* left, const double* right, double* sums) {
  if (depth == 1) {
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                 : "d"(left[0]), "d"(left[1]), "d"(right[0]));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(left[0]), "d"(left[1]), "d"(left[2]), "d"(left[3]), "d"(right[0]), "d"(right[1]));
  }
}
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
FUNCTION void warp_mma(Warp warp, Int depth, const double* left, const double* right, double* sums) {
  UNROLL
  for (Int i = 0; i < 2 * depth; ++i) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
                 : "d"(left[i]), "d"(right[i / 2]));
  }
}
#else
#define double_BYTES 8
DEFINE_SHUFFLE(shuffle_double, double)

FUNCTION void warp_mma(Warp warp, Int depth, const double* left, const double* right, double* sums) {
  const Int lane = thread_id() % WARP_SIZE;
  for (Int i = 0; i < 16 * depth; ++i) {
    const Int inner = i / 4 % 4;
    const double factor = shuffle_double(warp, left[i / 16 * 2 + i % 4 / 2], lane / 4 * 4 + inner);
    sums[i % 4] += factor * shuffle_double(warp, right[i / 16], (lane % 4 * 2 + i % 2) * 4 + inner);
  }
}
#endif
