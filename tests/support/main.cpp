#include <cstdlib>

#include "core/parallel.hpp"
#include "device/context.hpp"
#include "device/cuda/nvrtc.hpp"
#include "support/devices.hpp"

namespace sparsa::test {
namespace {

/// With SPARSA_TEST_NVRTC=n, every n-th module that the tests ran through OpenCL must compile for CUDA too.
class CompileForCuda : public testing::Environment {
  void TearDown() override {
    const char* variable = std::getenv("SPARSA_TEST_NVRTC");
    if (variable == nullptr) return;
    const int64_t step = std::stoi(variable);
    const std::vector<std::string> sources = Device("opencl").context().get_built_sources();
    ASSERT_FALSE(sources.empty());
    const auto compiler = detail::cuda::Nvrtc::load(13, 75);
    detail::parallel_for(std::ssize(sources) / step, [&](int64_t i) {
      EXPECT_THAT(compiler.compile(sources[i * step], i % 4 == 0 ? 75 : 90), testing::StartsWith("\177ELF"));
    });
    std::cout << "NVRTC compiled " << std::ssize(sources) / step << " modules\n";
  }
};

}  // namespace
}  // namespace sparsa::test

int main(int argument_count, char** arguments) {
  unsetenv("LD_PRELOAD");  // The sanitizer runtime is preloaded, and must not reach the linker that PoCL starts.
  testing::AddGlobalTestEnvironment(new sparsa::test::CompileForCuda);
  return sparsa::test::run_selected_tests(argument_count, arguments);
}
