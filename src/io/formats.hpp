// The reader and the writer of each file format. All of them work on the host.
//
// A parse_* function returns the entries as the file lists them, without those that its symmetry implies. If it is
// given a BatchConsumer, it passes full batches to it and returns only the remaining entries.
#pragma once

#include <functional>

#include "core/fail.hpp"
#include "io/bytes/byte_source.hpp"
#include "io/parsed_entries.hpp"
#include "sparsa/io/files.hpp"

namespace sparsa::detail::io {

/// Receives the bytes of an output file, in order.
using WriteCallback = std::function<void(std::string_view)>;

ParsedEntries parse_matrix_market(ByteSource& source, const ReadOptions& options,
                                  const BatchConsumer& consume_batch = {});
void write_matrix_market(const WriteCallback& output, const Matrix& a);
void write_matrix_market(const WriteCallback& output, const Array& vector);

ParsedEntries parse_edge_list(ByteSource& source, const ReadOptions& options, const BatchConsumer& consume_batch = {});
void write_edge_list(const WriteCallback& output, const Matrix& a, char separator, const FileMetadata& metadata);

ParsedEntries parse_metis(ByteSource& source, const ReadOptions& options, const BatchConsumer& consume_batch = {});
void write_metis(const WriteCallback& output, const Matrix& a);

/// Whether `head`, the first bytes of a file, is DIMACS comment lines, a problem line, or both.
bool has_dimacs_prefix(std::string_view head);
ParsedEntries parse_dimacs(ByteSource& source, const ReadOptions& options, const BatchConsumer& consume_batch = {});
void write_dimacs(const WriteCallback& output, const Matrix& a);

/// Parses a table with one element per row as an n x 1 matrix.
ParsedEntries parse_vector_table(ByteSource& source, std::optional<Type> requested_type);

/// Writes one element per row. `vector` must be contiguous.
void write_vector_table(const WriteCallback& output, const Array& vector, char separator);

Matrix read_npz(ByteSource& source);

/// Streams the entries of a CSR, CSC or COO .npz to `consume_batch`. Opens the file once per index or value array, to
/// read the arrays in lockstep. Returns nullopt for a pipe, for other formats, and for COO stored as one `coords`
/// array.
std::optional<MatrixFileInfo> read_npz_in_batches(const std::filesystem::path& path,
                                                  const BatchConsumer& consume_batch);
void write_npz(const WriteCallback& output, const Matrix& a);

/// Passes all entries that a file of any format lists to `consume_batch`, in at least one batch, which may be empty.
MatrixFileInfo read_file_in_batches(const std::filesystem::path& path, const ReadOptions& options,
                                    const BatchConsumer& consume_batch);

/// Runs `action`, and prefixes the messages of its errors with the file name `name`. InvalidArgument becomes FileError,
/// and std::bad_alloc becomes OutOfMemory.
template <class Action>
auto run_with_file_context(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (const InvalidArgument& error) {
    fail<FileError>("{}: {}", name, error.what());
  } catch (const OutOfMemory& error) {
    fail<OutOfMemory>("{}: the content does not fit in memory: {}", name, error.what());
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("{}: the content does not fit in memory", name);
  }
}

/// Converts `a` to what `read` returns: values of `options.type`, on `device`, in CSR or, if hypersparse, in COO.
Matrix finalize_read_matrix(Matrix a, const Device& device, const ReadOptions& options);

}  // namespace sparsa::detail::io
