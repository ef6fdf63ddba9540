#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "commands.hpp"
#include "report.hpp"

namespace sparsa::cli {
namespace {

/// Returns the largest plot width that fits the terminal without scrolling. A plot has up to width / 2 lines.
int choose_terminal_plot_width() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return 72;
  return std::clamp(std::min<int>(size.ws_col, 2 * (size.ws_row - 4)), 8, 1000);
}

}  // namespace

void run_spy(const Options& options) {
  const Matrix a = options.read_matrix();
  if (!options.output.empty()) return write_spy_png(options.output, a, options.width > 0 ? options.width : 800);
  std::cout << spy_text(a, options.width > 0 ? options.width : choose_terminal_plot_width()) << format_summary(a)
            << '\n';
}

}  // namespace sparsa::cli
