#pragma once

#include <filesystem>
#include <string_view>

namespace sparsa::detail {

/// An output file that is replaced atomically: it is written under a temporary name, and renamed by `commit`.
///
/// Otherwise the outcome is that of `open`: links are followed, and an existing file keeps its owner, permissions,
/// attributes and hard links. Where a renamed file cannot have those, `commit` copies the finished content into the
/// existing one instead. A pipe or a terminal is written directly.
class ReplacingFile {
 public:
  explicit ReplacingFile(std::filesystem::path path);
  ReplacingFile(const ReplacingFile&) = delete;
  ReplacingFile& operator=(const ReplacingFile&) = delete;
  ~ReplacingFile();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  void write(std::string_view bytes);

  /// Waits until the bytes are on the disk, so that a crash after `commit` can't leave an empty file.
  void flush_to_disk();
  void commit();

 private:
  /// Leaves `descriptor_` negative on failure.
  void create_temporary(const std::filesystem::path& directory, unsigned mode);
  void copy_into_target();
  [[noreturn]] void fail_from_errno() const;

  std::filesystem::path path_;
  std::filesystem::path target_;     // `path_` with links followed, so that a link stays a link.
  std::filesystem::path temporary_;  // Empty when writing directly, and once renamed.
  int descriptor_ = -1;
  bool can_rename_ = true;
};

}  // namespace sparsa::detail
