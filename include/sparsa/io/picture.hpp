// Sparsity plots. Their cost is proportional to nnz plus the picture size, and independent of the matrix shape.
#pragma once

#include <filesystem>
#include <string>

#include "sparsa/formats/matrix.hpp"

namespace sparsa {

/// Draws the sparsity pattern of `a` as framed lines of Braille dots in UTF-8.
/// @param width The maximum width in characters. The height is at most about half as many lines.
/// @throws InvalidArgument if `width` is not in [4, 4096].
std::string spy_text(const Matrix& a, int width = 72);

/// Returns the bytes of a grayscale PNG of the sparsity pattern of `a`, darker where there are more entries.
/// @param size The maximum width and height in pixels.
/// @throws InvalidArgument if `size` is not in [8, 8192].
std::string spy_png(const Matrix& a, int size = 800);

/// Writes `spy_png(a, size)` to `path`.
/// @throws FileError if the file cannot be written.
void write_spy_png(const std::filesystem::path& path, const Matrix& a, int size = 800);

}  // namespace sparsa
