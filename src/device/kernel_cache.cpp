// An entry's file name is the SHA-256 of its key. The file contains a checksum of that name and the binary, followed by
// the binary.
#include "device/kernel_cache.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/replacing_file.hpp"
#include "sparsa/core/error.hpp"

namespace sparsa::detail {
namespace backends {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_length = std::size_t{2} * SHA256_DIGEST_LENGTH;

std::string compute_digest(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) text += fmt::format("{}:{}", part.size(), part);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), hash.data());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

fs::path get_cache_root() {
  for (const auto& [variable, subdirectory] :
       {std::pair("SPARSA_CACHE_DIR", ""), {"XDG_CACHE_HOME", "sparsa"}, {"HOME", ".cache/sparsa"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return fs::path(value) / subdirectory;
  }
  return {};
}

/// Returns the user's cache directory, creating it if needed. Entries are code that this process will run, so the
/// result is empty if another user can write to the directory.
fs::path open_private_directory() {
  const fs::path root = get_cache_root();
  if (root.empty()) return {};
  std::error_code ignored;
  fs::create_directories(root, ignored);
  fs::path directory = root / fmt::format("kernels-{}", ::geteuid());
  ::mkdir(directory.c_str(), S_IRWXU);
  struct stat status{};
  const bool is_private = ::lstat(directory.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                          status.st_uid == ::geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? directory : fs::path();
}

}  // namespace
}  // namespace backends

CacheEntry::CacheEntry(std::initializer_list<std::string_view> key) : path_(backends::open_private_directory()) {
  if (!path_.empty()) path_ /= backends::compute_digest(key);
}

std::optional<std::string> CacheEntry::load() const {
  using namespace backends;
  std::ostringstream stream;
  stream << std::ifstream(path_, std::ios::binary).rdbuf();
  const std::string content = stream.str();
  if (content.size() <= digest_length) return {};
  std::string binary = content.substr(digest_length);
  if (!content.starts_with(compute_digest({path_.filename().native(), binary}))) return {};
  return binary;
}

void CacheEntry::store(std::string_view binary) const {
  if (path_.empty()) return;
  try {
    ReplacingFile file(path_);
    file.write(backends::compute_digest({path_.filename().native(), binary}));
    file.write(binary);
    file.commit();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the next process compiles again
  }
}

}  // namespace sparsa::detail
