#include "device/kernel_cache.hpp"

#include <sys/resource.h>

#include <csignal>
#include <optional>
#include <thread>

#include "support/devices.hpp"
#include "support/temporary_directory.hpp"

namespace sparsa::test {
namespace {

namespace fs = std::filesystem;
using detail::CacheEntry;

class KernelCache : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* value = std::getenv(variable)) saved_ = value;
    setenv(variable, directory.path.c_str(), 1);
  }

  void TearDown() override { saved_ ? setenv(variable, saved_->c_str(), 1) : unsetenv(variable); }

  [[nodiscard]] fs::path get_entry_directory() const { return fs::directory_iterator(directory.path)->path(); }

  static constexpr const char* variable = "SPARSA_CACHE_DIR";
  TemporaryDirectory directory;

 private:
  std::optional<std::string> saved_;
};

TEST_F(KernelCache, LookupRequiresExactKey) {
  const std::string binary("a\0b", 3);
  CacheEntry({"source", "device"}).store(binary);
  EXPECT_EQ(CacheEntry({"source", "device"}).load(), binary);
  EXPECT_FALSE(CacheEntry({"source", "other"}).load());
  EXPECT_FALSE(CacheEntry({"sourced", "evice"}).load());
}

TEST_F(KernelCache, TreatsCorruptEntryAsMiss) {
  const CacheEntry entry({"key"});
  entry.store("binary");
  const fs::path file = fs::directory_iterator(get_entry_directory())->path();
  const std::string intact = read_file_content(file);
  for (const std::string& corrupt : {intact.substr(0, intact.size() - 1), intact + "x", "x" + intact.substr(1), {}}) {
    std::ofstream(file) << corrupt;
    EXPECT_FALSE(entry.load());
  }
  entry.store("again");
  EXPECT_EQ(entry.load(), "again");
}

TEST_F(KernelCache, RequiresOwnerOnlyDirectory) {
  CacheEntry({"key"}).store("binary");
  EXPECT_EQ(fs::status(get_entry_directory()).permissions(), fs::perms::owner_all);
  fs::permissions(get_entry_directory(), fs::perms::all);
  EXPECT_FALSE(CacheEntry({"key"}).load());
}

TEST_F(KernelCache, KeepsOldEntryWhenDiskIsFull) {
  const CacheEntry entry({"key"});
  entry.store("old");
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit full{100, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  entry.store(std::string(1000, 'x'));
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(entry.load(), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(get_entry_directory()), {}), 1);
}

TEST_LABELS(threads);
TEST_F(KernelCache, ConcurrentStoresAreAtomic) {
  std::array<std::jthread, 16> writers;
  for (char marker = 'a'; std::jthread& writer : writers) {
    writer = std::jthread([marker = marker++] {
      CacheEntry({"key"}).store(std::string(20'000, marker));
      const std::string loaded = CacheEntry({"key"}).load().value_or("?");
      EXPECT_EQ(std::ranges::count(loaded, loaded[0]), 20'000);
    });
  }
}

TEST_F(KernelCache, IsDisabledIfDirectoryCannotBeCreated) {
  setenv(variable, (directory.write_file("plain", "") / "below").c_str(), 1);
  const CacheEntry entry({"key"});
  entry.store("binary");
  EXPECT_FALSE(entry.load());
}

}  // namespace
}  // namespace sparsa::test
