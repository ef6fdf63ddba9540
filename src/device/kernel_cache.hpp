#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace sparsa::detail {

/// The disk cache's entry for one compiled module. Cache errors are not reported: they only cause a recompilation.
class CacheEntry {
 public:
  /// `key` lists everything that determines the binary: source, options, device and compiler version.
  explicit CacheEntry(std::initializer_list<std::string_view> key);

  /// Whether a usable cache directory exists.
  [[nodiscard]] bool is_enabled() const { return !path_.empty(); }

  /// Returns the binary, or nothing if the entry is missing or corrupt.
  [[nodiscard]] std::optional<std::string> load() const;
  void store(std::string_view binary) const;

 private:
  std::filesystem::path path_;  // Empty when there is no private cache directory.
};

}  // namespace sparsa::detail
