#include "device/cuda/nvrtc.hpp"

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "support/devices.hpp"

namespace sparsa::test {
namespace {

using detail::cuda::Nvrtc;

class NvrtcSelection : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* home = std::getenv("CUDA_HOME")) home_ = home;
    setenv("CUDA_HOME", std::filesystem::read_symlink("/proc/self/exe").replace_filename("mock_toolkit").c_str(), 1);
  }
  void TearDown() override { home_ ? setenv("CUDA_HOME", home_->c_str(), 1) : unsetenv("CUDA_HOME"); }

 private:
  std::optional<std::string> home_;
};

TEST_F(NvrtcSelection, LoadsNewestReleaseThatSupportsGpu) {
  EXPECT_THAT(Nvrtc::load(13, 90).version(), testing::StartsWith("13."));
  EXPECT_THAT(Nvrtc::load(13, 70).version(), testing::StartsWith("12."));
  EXPECT_THAT(Nvrtc::load(12, 90).version(), testing::StartsWith("12."));
  EXPECT_THROWS_WITH(DeviceError, Nvrtc::load(13, 30), "compute capability 3.0");
}

}  // namespace
}  // namespace sparsa::test
