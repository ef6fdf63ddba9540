#include "sparsa/io/picture.hpp"

#include <png.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/replacing_file.hpp"
#include "device/program.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail::io {
namespace {

constexpr int max_picture_side = 8192;

/// A 2D histogram of the entries, with at most `max_side` cells per dimension. A cell spans whole rows and columns.
struct DensityGrid {
  DensityGrid(const Matrix& a, int64_t max_side) {
    const int64_t rows = std::max<int64_t>(a.shape().rows, 1);
    const int64_t columns = std::max<int64_t>(a.shape().columns, 1);
    const auto count_cells = [](int64_t count, int64_t step) { return (count - 1) / step + 1; };
    // Cells are square, unless that would leave the shorter dimension fewer than about max_side / 4 cells.
    const int64_t square_cell_size = count_cells(std::max(rows, columns), max_side);
    const int64_t cell_rows = std::min(square_cell_size, count_cells(rows, max_side / 4));
    const int64_t cell_columns = std::min(square_cell_size, count_cells(columns, max_side / 4));
    height = count_cells(rows, cell_rows);
    width = count_cells(columns, cell_columns);
    const Matrix coo = to_coo(a, EntryOrder::stored);
    const Array device_counts = Array::zeros(Type::int32, height * width, a.device());
    Program(a.device(), kernels::density, {{{"Row", coo.rows().type()}, {"Column", coo.columns().type()}}})
        .for_each("count_entries_per_cell", divide_up(a.nnz(), 16), coo.rows(), coo.columns(), a.nnz(), cell_rows,
                  cell_columns, width, device_counts);
    counts = device_counts.to_vector<int32_t>();
  }

  [[nodiscard]] int32_t get_count(int64_t row, int64_t column) const {
    return row < height && column < width ? counts[row * width + column] : 0;
  }

  int64_t height;
  int64_t width;
  std::vector<int32_t> counts;
};

/// The bit of each dot of a Unicode Braille character, indexed by [row][column].
constexpr int braille_bits[4][2] = {{0, 3}, {1, 4}, {2, 5}, {6, 7}};

}  // namespace
}  // namespace detail::io

std::string spy_text(const Matrix& a, int width) {
  using namespace detail::io;
  if (width < 4 || width > max_picture_side / 2)
    detail::fail("spy: width must be in [4, {}], got {}", max_picture_side / 2, width);
  const DensityGrid density(a, 2 * (width - 2));
  std::string horizontal_border;
  for (std::int64_t column = 0; column < density.width; column += 2) horizontal_border += "─";
  std::string text = "┌" + horizontal_border + "┐\n";
  for (std::int64_t row = 0; row < density.height; row += 4) {
    text += "│";
    for (std::int64_t column = 0; column < density.width; column += 2) {
      int dots = 0;
      for (int i = 0; i < 8; ++i)
        dots |= density.get_count(row + i / 2, column + i % 2) > 0 ? 1 << braille_bits[i / 2][i % 2] : 0;
      text += {'\xe2', static_cast<char>(0xa0 | dots >> 6), static_cast<char>(0x80 | (dots & 63))};  // U+2800 + dots
    }
    text += "│\n";
  }
  return text + "└" + horizontal_border + "┘\n";
}

std::string spy_png(const Matrix& a, int size) {
  using namespace detail::io;
  if (size < 8 || size > max_picture_side) detail::fail("spy: size must be in [8, {}], got {}", max_picture_side, size);
  const DensityGrid density(a, size - 2);
  const std::int64_t zoom = (size - 2) / std::max(density.height, density.width);
  const std::int64_t width = density.width * zoom + 2;
  const std::int64_t height = density.height * zoom + 2;
  // The gray scale is logarithmic, because counts span orders of magnitude. A single entry gets `lightest_gray`, which
  // is still visible against the white of empty cells.
  constexpr std::uint8_t border_gray = 160;
  constexpr double lightest_gray = 190;
  const double log_max_count = std::log(std::ranges::max(density.counts) + 1e-9);
  std::vector<std::uint8_t> pixels(width * height, border_gray);
  for (std::int64_t y = 0; y < height - 2; ++y) {
    for (std::int64_t x = 0; x < width - 2; ++x) {
      const std::int32_t count = density.get_count(y / zoom, x / zoom);
      pixels[(y + 1) * width + x + 1] =
          count == 0 ? 255 : std::lround(lightest_gray * (1 - std::log(count + 1e-9) / log_max_count));
    }
  }

  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = width;
  image.height = height;
  image.format = PNG_FORMAT_GRAY;
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(bytes, '\0');
  if (png_image_write_to_memory(&image, png.data(), &bytes, 0, pixels.data(), 0, nullptr) == 0) {
    detail::fail<Error>("spy: PNG encoding failed: {}", image.message);
  }
  png.resize(bytes);
  return png;
}

void write_spy_png(const std::filesystem::path& path, const Matrix& a, int size) {
  detail::ReplacingFile file(path);
  file.write(spy_png(a, size));
  file.flush_to_disk();
  file.commit();
}

}  // namespace sparsa
