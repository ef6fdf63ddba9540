// Matrices and vectors in files. docs/files.md describes each format.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sparsa/device/array.hpp"
#include "sparsa/device/communicator.hpp"
#include "sparsa/formats/matrix.hpp"

namespace sparsa {

enum class FileFormat : std::uint8_t { matrix_market, edge_list, metis, npz, npy, dimacs };

/// A column of an edge list: its index, counted from 0, or its name in the header.
using Column = std::variant<int, std::string>;

/// Properties of a file that the matrix itself does not record.
struct FileMetadata {
  /// False for an edge list without a shape comment. The shape then follows from the largest id, and ids that occur in
  /// no edge are not vertices.
  bool declares_shape = true;

  /// Whether the file declares that rows and columns index different vertex sets.
  bool is_bipartite = false;
};

struct ReadOptions {
  /// The value type. The default is the type in the file: for text, int64, float64 or complex128. `Type::none` reads
  /// only the pattern.
  std::optional<Type> type = {};

  /// The file format. By default it is detected from the first bytes or, failing that, from the file name.
  std::optional<FileFormat> format = {};

  /// For edge lists: adds the reverse of each edge, unless that is listed too.
  bool undirected = false;

  /// Called periodically on the calling thread with the fraction of the file that has been read, or with 0 for a pipe.
  std::function<void(double)> progress = {};

  /// For edge lists: the source, target and optional weight columns. By default the names in the header select them,
  /// and an ambiguous header throws FileError.
  std::vector<Column> columns = {};

  /// If not null, receives the file's metadata.
  FileMetadata* metadata = nullptr;
};

/// Reads a matrix onto `device`, keeping duplicates and stored zeros. The file may be compressed or in an archive.
/// @return CSR, or COO if the matrix is hypersparse (it has very many rows, nearly all empty).
/// @throws FileError if the file cannot be read, is malformed, or does not match `options`.
/// @throws InvalidArgument if `options.type` or `options.columns` is invalid for any file.
/// @throws OutOfMemory if the matrix does not fit in memory.
Matrix read(const std::filesystem::path& path, const Device& device = {}, const ReadOptions& options = {});

/// Reads a matrix with values of type T.
template <Element T>
Matrix read(const std::filesystem::path& path, const Device& device = {}) {
  return read(path, device, {.type = type_of<T>});
}

/// Collective: reads this rank's rows for a DistributedMatrix, each sorted by column. The ranks get contiguous row
/// ranges with about equal nnz. Rank 0 scatters the entries as it reads them. It holds the whole matrix only for a
/// .npy, and for a .npz that cannot be streamed, such as BSR or DIA.
/// @param path The file. Only rank 0 opens it.
/// @param row_multiple Each rank's first row is a multiple of this value, such as a block size.
/// @throws InvalidArgument if `row_multiple` is below 1 or differs between ranks. The errors of `read` are thrown on
///   all ranks.
Matrix read_own_rows(const Communicator& communicator, const std::filesystem::path& path, const Device& device = {},
                     const ReadOptions& options = {}, std::int64_t row_multiple = 1);

/// Reads a dense vector onto `device`: a .npy or Matrix Market file with one row or one column, whose duplicates are
/// summed, or a text file such as CSV with one element per row.
/// @param type The element type. The default is the type in the file.
/// @throws FileError if the file cannot be read, is malformed, or is not a vector.
Array read_vector(const std::filesystem::path& path, const Device& device = {}, std::optional<Type> type = {});

/// Writes a matrix, compressed if `path` ends in .gz, .bz2, .xz or .zst. Text is written with enough digits to read
/// back to the same values. The file appears only once its content is complete.
/// @param format By default the format that the extension of `path` selects, or Matrix Market for an unknown one.
/// @param metadata The metadata of the source file. If that was an edge list without a declared shape, unused ids do
///   not cause a shape comment in the output.
/// @throws InvalidArgument if the extension is that of an unsupported format, or if the format cannot represent `a`.
/// @throws FileError if the file cannot be written.
void write(const std::filesystem::path& path, const Matrix& a, std::optional<FileFormat> format = {},
           const FileMetadata& metadata = {});

/// Writes a dense vector as .npy, as a table with one element per row (.csv, .tsv, .txt) or as Matrix Market, according
/// to the extension of `path`. Compression and exceptions are as for a matrix.
void write(const std::filesystem::path& path, const Array& vector);

/// Writes `text` to `path`, compressed according to the extension. The file appears only once its content is complete.
/// @throws FileError if the file cannot be written.
void write_text(const std::filesystem::path& path, std::string_view text);

/// Writes a matrix or a vector to `stream` in Matrix Market format.
/// @throws FileError if the stream fails.
void write(std::ostream& stream, const Matrix& a);
void write(std::ostream& stream, const Array& vector);

}  // namespace sparsa
