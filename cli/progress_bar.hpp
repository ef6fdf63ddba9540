#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

namespace sparsa::cli {

/// A progress bar on standard error, if that is a terminal. It appears after 300 ms, and the destructor erases it.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (is_shown_) std::cerr << "\r\x1b[K";
  }

  void update(std::string_view label, double fraction, std::string_view suffix = {}) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_redraw_time_ || isatty(STDERR_FILENO) == 0) return;
    constexpr std::size_t width = 24;
    fraction = fraction > 0 ? std::min(fraction, 1.0) : 0;
    std::cerr << fmt::format("\r{} [{:{}}] {:3.0f}% {}\x1b[K", label,
                             std::string(static_cast<std::size_t>(fraction * width), '#'), width, 100 * fraction,
                             suffix);
    next_redraw_time_ = now + std::chrono::milliseconds(100);
    is_shown_ = true;
  }

 private:
  std::chrono::steady_clock::time_point next_redraw_time_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  bool is_shown_ = false;
};

}  // namespace sparsa::cli
