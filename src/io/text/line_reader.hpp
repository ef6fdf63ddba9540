#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/bytes/byte_source.hpp"
#include "io/text/text_cursor.hpp"

namespace sparsa::detail::io {

/// Reads a text file in blocks of whole lines, so that the file is never entirely in memory.
class LineReader {
 public:
  static constexpr std::size_t max_line_bytes = std::size_t{1} << 27;

/// The approximate size of the text that one task parses.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  static constexpr std::size_t chunk_bytes = 16;  // Small, so that fuzzer inputs cross chunk and block boundaries.
#else
  static constexpr std::size_t chunk_bytes = std::size_t{1} << 18;
#endif

  /// The size of the prefix from which a file's layout is inferred.
  static constexpr std::size_t sample_bytes = chunk_bytes / 4;

  explicit LineReader(ByteSource& source) : source_(source) {}

  /// Returns the next block, which ends with a line end, or is empty at the end of the file. The block stays valid
  /// during the next call, so that reading can overlap parsing.
  std::string_view read_block();

  /// Calls `predicate` on each line from the start of the file until it returns true; it may throw LineParseError. Sets
  /// `rest` to the current block from the matching line on. Returns the number of preceding lines, and whether a line
  /// matched.
  std::pair<int64_t, bool> find_line(std::string_view& rest, const std::function<bool(TextCursor&)>& predicate);

  /// Calls `is_last_header_line` on each line until it returns true. Sets `rest` to the current block after that line,
  /// and returns its one-based number. Throws FileError with `missing_message` if no line matches.
  int64_t read_header(std::string_view& rest, std::string_view missing_message,
                      const std::function<bool(TextCursor&)>& is_last_header_line);

  /// Appends further blocks to `rest`, a suffix of the current block, until it has `min_bytes` or the file ends.
  void extend_block(std::string_view& rest, std::size_t min_bytes);

  /// See ByteSource::credit_records.
  void credit_records(int64_t count, int64_t declared_count) { source_.credit_records(count, declared_count); }

  void report_progress() const { source_.report_progress(); }
  [[noreturn]] void fail_at(int64_t line_number, std::string_view message) const;

 private:
  ByteSource& source_;
  std::string current_;
  std::string previous_;
  std::string extended_;
  std::size_t returned_bytes_ = 0;  // The prefix of `current_` that was returned. The rest is an incomplete line.
  std::size_t block_bytes_ = chunk_bytes / 4;
};

/// Splits `lines` at line boundaries into chunks of about LineReader::chunk_bytes.
std::vector<std::string_view> split_into_chunks(std::string_view lines);

}  // namespace sparsa::detail::io
