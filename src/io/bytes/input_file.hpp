#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <vector>

struct z_stream_s;

namespace sparsa::detail::io {

/// Reads a file or a pipe in blocks, and decompresses it if it is gzip.
///
/// Uses zlib's inflate directly: libarchive ignores the gzip checksum, and zlib's gz* functions cannot report how many
/// bytes of a pipe they have consumed.
class InputFile {
 public:
  /// `on_interrupt` is called when a signal interrupts a blocking call (EINTR), and may throw. I/O and gzip errors
  /// throw InputFileError.
  InputFile(const std::filesystem::path& path, std::function<void()> on_interrupt);

  /// Returns the next block, which is valid until the next call and empty at the end of the file. The first block is
  /// long enough to identify the format.
  std::string_view read_block();

  [[nodiscard]] bool is_gzip() const { return inflater_ != nullptr; }
  [[nodiscard]] std::int64_t consumed_bytes() const { return bytes_read_ - std::ssize(unread_); }

 private:
  /// Moves the unread bytes to the front of `input_`, and fills the remainder from the file.
  void refill();
  std::string_view inflate_block();

  std::function<void()> on_interrupt_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<char> input_;
  std::string_view unread_;
  std::int64_t bytes_read_ = 0;
  std::shared_ptr<z_stream_s> inflater_;
  std::vector<char> output_;
  bool is_within_stream_ = false;
};

/// An I/O or gzip error. The message lacks the file name, which the caller adds.
struct InputFileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace sparsa::detail::io
