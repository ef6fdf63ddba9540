#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "core/integers.hpp"

namespace sparsa::detail::io {

/// A syntax or range error within one line. The caller, which knows the file name and the line number, converts it to a
/// FileError.
class LineParseError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Quotes file content for an error message: truncates it, and escapes the bytes that are not printable ASCII.
[[gnu::cold, gnu::noinline]] inline std::string quote_excerpt(std::string_view text) {
  constexpr std::size_t max_length = 40;
  std::string result = "\"";
  for (const unsigned char c : text.substr(0, max_length)) {
    result += c >= ' ' && c <= '~' ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return result + (text.size() > max_length ? "...\"" : "\"");
}

inline std::string to_lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

/// Iterates over the lines of a text and their tokens, which blanks (spaces and tabs) separate. Lines end in LF, CRLF
/// or CR. The text must end with a line end, which serves as the sentinel of every scan.
class TextCursor {
 public:
  explicit TextCursor(std::string_view text) : position_(text.data()), end_(text.data() + text.size()) {}

  static bool is_blank(char c) { return c == ' ' || c == '\t'; }
  static bool is_line_end(char c) { return c == '\n' || c == '\r'; }
  static bool is_token_end(char c) { return is_blank(c) || is_line_end(c); }

  [[nodiscard]] bool at_end() const { return position_ == end_; }
  [[nodiscard]] int64_t line_index() const { return line_index_; }
  [[nodiscard]] std::string_view rest() const { return {position_, end_}; }
  /// The current position. The text there is terminated by a line end, not by a null character.
  [[nodiscard]] const char* position() const { return position_; }
  void move_to(const char* position) { position_ = position; }

  /// Skips blanks, and returns the character after them.
  char peek() {
    while (is_blank(*position_)) ++position_;
    return *position_;
  }

  /// Skips blanks, and returns whether the line ends there or continues with `comment_character`.
  bool is_at_line_end_or_comment(char comment_character) {
    return is_line_end(peek()) || *position_ == comment_character;
  }

  /// Consumes and returns the next token, which is empty at the end of the line.
  std::string_view read_token() {
    peek();
    const char* start = position_;
    while (!is_token_end(*position_)) ++position_;
    return {start, position_};
  }

  /// Moves to the start of the next line.
  void advance_line() {
    while (!is_line_end(*position_)) ++position_;
    position_ += *position_ == '\r' && position_ + 1 != end_ && position_[1] == '\n' ? 2 : 1;
    ++line_index_;
  }

 private:
  const char* position_;
  const char* end_;
  int64_t line_index_ = 0;
};

}  // namespace sparsa::detail::io
