#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/bytes/input_file.hpp"

struct archive;

namespace sparsa::detail::io {

/// Returns the number of bytes that a file of any size may expand to: 1/32 of the memory that the process may use.
std::int64_t get_expansion_budget_bytes();

/// The content of a file, decompressed if its magic bytes are those of gzip, bzip2, xz or zstd.
///
/// For a tar or zip archive, the content is one member. In order of preference: the .mtx named after its directory (as
/// in the SuiteSparse collection) or KONECT's out.* file; the only .mtx; the only file that is not a README or a
/// license. For an archive of .npy files, it is the first member.
///
/// The bytes pass through up to three layers: gzip (outer), another compressor (middle), and an archive. To reject
/// decompression bombs, the output of each layer is limited to a multiple of the file bytes consumed. Each layer is
/// checked separately, because a bomb in one layer may produce no output in the next.
class ByteSource {
 public:
  ByteSource(std::filesystem::path path, std::function<void(double)> progress);
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  ~ByteSource() = default;

  /// Reads `capacity` bytes, or fewer at the end of the content, and returns their number.
  std::size_t read(char* destination, std::size_t capacity);

  /// Raises the expansion limit for an array whose header declares `count` elements of `element_bytes` each, if all
  /// such arrays fit in half the memory. Valid data, such as a run of ones, can have any compression ratio.
  void credit_array(std::int64_t count, std::int64_t element_bytes);

  /// Raises the expansion limit for `count` newly parsed text records, if the `declared_count` records that the header
  /// declares fit in half the memory.
  void credit_records(std::int64_t count, std::int64_t declared_count);

  /// Up to 256 leading bytes of the content, for format detection. `read` still returns them.
  [[nodiscard]] std::string_view head() const { return head_; }

  /// Reads to the end of the current member, which verifies its checksum.
  void skip_rest_of_member();

  /// Reads to the end of the member and of each compression layer, which verifies their checksums.
  void finish();

  /// Advances to the next archive member. Returns false if there is none.
  bool open_next_member();

  [[nodiscard]] bool is_archive() const { return !member_.empty(); }
  [[nodiscard]] const std::filesystem::path& content_name() const { return is_archive() ? member_ : path_; }

  /// The name for error messages: the path, followed by the selected archive member if there is one.
  [[nodiscard]] const std::string& name() const { return name_; }

  void report_progress() const;

 private:
  /// Tracks how far a layer's output exceeds `max_expansion_ratio` times the file bytes consumed. The excess never
  /// falls below zero, so input with a lower ratio earns no credit for later input.
  struct ExpansionCounter {
    std::int64_t excess_bytes = 0;
    std::int64_t last_consumed_bytes = 0;
  };

  /// The state that `open` resets.
  struct ReadState {
    ExpansionCounter outer;
    ExpansionCounter middle;
    ExpansionCounter content;
    std::int64_t credited_bytes = 0;
    int member_count = 0;
    bool is_middle_at_end = false;
  };

  bool open();
  void select_member();
  void open_middle_layer();
  std::string_view read_outer_layer();
  std::string_view read_middle_layer();

  /// Adds `bytes` of a layer's output to `counter`. Throws FileError if the excess exceeds `max_excess_bytes`.
  void check_expansion(ExpansionCounter& counter, std::size_t bytes, std::int64_t max_excess_bytes) const;
  [[nodiscard]] std::int64_t get_max_excess_bytes() const { return expansion_budget_ + state_.credited_bytes; }

  /// The read callback for libarchive. An exception must not propagate through C code, so it is stored in `error_` for
  /// `rethrow_callback_error`.
  template <std::string_view (ByteSource::*read_layer)()>
  static std::ptrdiff_t read_callback(archive* layer, void* self, const void** bytes);
  void rethrow_callback_error() const;

  [[noreturn]] void throw_read_error(std::string_view cause) const;
  [[noreturn]] void throw_archive_error(archive* layer) const;

  std::filesystem::path path_;
  std::filesystem::path member_;
  std::string name_;
  std::function<void(double)> progress_;
  std::int64_t expansion_budget_ = get_expansion_budget_bytes();
  std::optional<InputFile> outer_layer_;
  std::string_view read_ahead_;
  std::unique_ptr<archive, int (*)(archive*)> middle_layer_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  ReadState state_;
  std::exception_ptr error_;
  std::string head_;
  std::size_t head_offset_ = 0;
  bool is_regular_ = false;
  bool is_member_at_end_ = false;
};

}  // namespace sparsa::detail::io
