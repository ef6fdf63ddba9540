#include "io/text/line_reader.hpp"

#include <omp.h>

namespace sparsa::detail::io {

std::string_view LineReader::read_block() {
  std::swap(current_, previous_);
  current_.assign(previous_, returned_bytes_);
  for (;;) {
    // The block size doubles on each read, so that a small file is cheap and an invalid header is rejected early.
    block_bytes_ = std::min(2 * block_bytes_, 8 * chunk_bytes * std::min(omp_get_max_threads(), 16));
    const std::size_t carried_bytes = current_.size();
    current_.resize(carried_bytes + block_bytes_);
    const std::size_t read_bytes = source_.read(current_.data() + carried_bytes, block_bytes_);
    current_.resize(carried_bytes + read_bytes);
    if (read_bytes < block_bytes_) {
      if (!current_.empty() && !TextCursor::is_line_end(current_.back())) current_ += '\n';
      returned_bytes_ = current_.size();
      break;
    }
    // A CR at the very end may be half of a CRLF.
    returned_bytes_ = current_.size() - (current_.back() == '\r' ? 1 : 0);
    while (returned_bytes_ > carried_bytes && !TextCursor::is_line_end(current_[returned_bytes_ - 1]))
      --returned_bytes_;
    if (returned_bytes_ > carried_bytes) break;
    if (current_.size() > max_line_bytes) {
      fail<FileError>("{}: a line is longer than {} MiB, so this is not a text file", source_.name(),
                      max_line_bytes >> 20);
    }
  }
  return {current_.data(), returned_bytes_};
}

std::pair<int64_t, bool> LineReader::find_line(std::string_view& rest,
                                               const std::function<bool(TextCursor&)>& predicate) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (source_.head().starts_with("\xff\xfe") || source_.head().starts_with("\xfe\xff"))
    fail_at(1, "the file is UTF-16; save it as UTF-8");
  rest = read_block();
  if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  int64_t line_count = 0;
  for (; !rest.empty(); rest = rest.empty() ? read_block() : rest, ++line_count) {
    TextCursor cursor(rest);
    try {
      if (predicate(cursor)) return {line_count, true};
    } catch (const LineParseError& error) {
      fail_at(line_count + 1, error.what());
    }
    cursor.advance_line();
    rest = cursor.rest();
  }
  return {line_count, false};
}

int64_t LineReader::read_header(std::string_view& rest, std::string_view missing_message,
                                const std::function<bool(TextCursor&)>& is_last_header_line) {
  const auto [line_count, found] = find_line(rest, is_last_header_line);
  if (!found) fail_at(line_count + 1, line_count == 0 ? "the file is empty" : missing_message);
  TextCursor cursor(rest);
  cursor.advance_line();
  rest = cursor.rest();
  return line_count + 1;
}

void LineReader::extend_block(std::string_view& rest, std::size_t min_bytes) {
  if (rest.size() >= min_bytes) return;
  std::string extended(rest);
  for (std::string_view block; extended.size() < min_bytes && !(block = read_block()).empty();) extended += block;
  rest = extended_ = std::move(extended);
}

void LineReader::fail_at(int64_t line_number, std::string_view message) const {
  fail<FileError>("{}: line {}: {}", source_.name(), line_number, message);
}

std::vector<std::string_view> split_into_chunks(std::string_view lines) {
  std::vector<std::string_view> chunks;
  while (!lines.empty()) {
    TextCursor cursor(lines.substr(std::min(LineReader::chunk_bytes, lines.size() - 1)));
    cursor.advance_line();
    chunks.push_back(lines.substr(0, lines.size() - cursor.rest().size()));
    lines = cursor.rest();
  }
  return chunks;
}

}  // namespace sparsa::detail::io
