// The public read and write functions: format detection, dispatch to each format, and conversion of the result.
#include "sparsa/io/files.hpp"

#include <algorithm>
#include <ostream>

#include "core/fail.hpp"
#include "device/primitives/sort.hpp"
#include "formats/checks.hpp"
#include "io/bytes/byte_sink.hpp"
#include "io/formats.hpp"
#include "io/numpy/npy.hpp"
#include "io/text/text_cursor.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa {
namespace detail::io {
namespace {

namespace fs = std::filesystem;

/// Returns the lower-case extension of `path`, ignoring a compression extension: ".mtx" for "A.MTX.gz".
std::string get_format_extension(const fs::path& path) {
  return to_lower_case((has_compression_extension(path) ? path.stem() : path).extension().string());
}

std::optional<FileFormat> infer_format_from_name(const fs::path& path) {
  const std::string extension = get_format_extension(path);
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, extension) > 0;
  };
  if (is_one_of({".mtx", ".mm"})) return FileFormat::matrix_market;
  if (is_one_of({".txt", ".csv", ".tsv", ".edges", ".edgelist", ".el"})) return FileFormat::edge_list;
  if (is_one_of({".graph", ".metis"})) return FileFormat::metis;
  if (is_one_of({".gr", ".dimacs", ".col", ".clq"})) return FileFormat::dimacs;
  if (extension == ".npz") return FileFormat::npz;
  if (extension == ".npy") return FileFormat::npy;
  return {};
}

/// Returns the format that the extension selects, if any. Throws InvalidArgument for the extension of a known format
/// that Sparsa cannot write, because other programs would fail to open the file.
std::optional<FileFormat> choose_output_format(const fs::path& path) {
  const std::string extension = get_format_extension(path);
  const std::initializer_list<std::string_view> unsupported_extensions{
      ".gexf", ".gml", ".graphml", ".h5",  ".hdf5", ".json", ".mat",  ".ods", ".parquet",
      ".pkl",  ".png", ".pt",      ".tar", ".tgz",  ".xls",  ".xlsx", ".zip"};
  if (std::ranges::contains(unsupported_extensions, extension)) {
    fail("write: Sparsa does not write {} files; the path {} must end in .mtx, .csv, .npy or, for a matrix, .npz",
         extension, path.string());
  }
  return infer_format_from_name(path);
}

char choose_separator(const fs::path& path) {
  const std::string extension = get_format_extension(path);
  return extension == ".csv" ? ',' : extension == ".tsv" ? '\t' : ' ';
}

/// Detects the format from the first bytes or, failing that, from the name. The default is an edge list.
FileFormat detect_file_format(const ByteSource& source) {
  if (source.head().starts_with(npy_magic)) return source.is_archive() ? FileFormat::npz : FileFormat::npy;
  // The banner overrides the extension: the edge list parser would read it as a comment, and the size line as an edge.
  if (to_lower_case(source.head()).contains("%matrixmarket")) return FileFormat::matrix_market;
  const FileFormat format_from_name = infer_format_from_name(source.content_name()).value_or(FileFormat::edge_list);
  return format_from_name != FileFormat::npz && format_from_name != FileFormat::npy && has_dimacs_prefix(source.head())
             ? FileFormat::dimacs
             : format_from_name;
}

FileFormat choose_input_format(const ByteSource& source, const ReadOptions& options) {
  const FileFormat format = options.format.value_or(detect_file_format(source));
  if (options.undirected && format != FileFormat::edge_list) fail("only an edge list can be read as undirected");
  if (!options.columns.empty() && format != FileFormat::edge_list) fail("only an edge list has columns to select");
  return format;
}

void check_read_options(const ReadOptions& options) {
  if (options.type && *options.type != Type::none && !is_value(*options.type)) {
    fail("read: type must be a matrix value type, got {}", name_of(*options.type));
  }
  if (const std::vector<Column>& columns = options.columns;
      columns.size() == 1 || columns.size() > 3 ||
      std::ranges::any_of(columns, [&](const Column& column) { return std::ranges::count(columns, column) > 1; })) {
    fail("read: columns must name two or three different columns (source, target and optionally weight), got {}{}",
         columns.size(), columns.size() == 2 || columns.size() == 3 ? " with a duplicate" : "");
  }
}

bool is_text_format(FileFormat format) { return format != FileFormat::npz && format != FileFormat::npy; }

ParsedEntries parse_text_file(FileFormat format, ByteSource& source, const ReadOptions& options,
                              const BatchConsumer& consume_batch = {}) {
  return format == FileFormat::matrix_market ? parse_matrix_market(source, options, consume_batch)
         : format == FileFormat::edge_list   ? parse_edge_list(source, options, consume_batch)
         : format == FileFormat::dimacs      ? parse_dimacs(source, options, consume_batch)
                                             : parse_metis(source, options, consume_batch);
}

Matrix read_in_format(FileFormat format, ByteSource& source, const ReadOptions& options) {
  if (is_text_format(format)) {
    ParsedEntries parsed = parse_text_file(format, source, options);
    if (options.metadata != nullptr) *options.metadata = parsed.file_info.metadata;
    return assemble_parsed_entries(std::move(parsed));
  }
  if (options.metadata != nullptr) *options.metadata = {};
  if (format == FileFormat::npz) return read_npz(source);
  const NpyArray dense = read_npy(source);
  const Shape shape = dense.matrix_shape();
  // An empty array can declare any row count at no cost in file size, so avoid allocating row offsets for it.
  if (dense.elements.size() == 0) return EntryList(dense.elements.type()).view_as_coo(shape);
  return dense.is_column_major ? transposed(from_dense({shape.columns, shape.rows}, dense.elements))
                               : from_dense(shape, dense.elements);
}

/// Converts to CSR with a lower peak memory for unsorted host COO: sorts the column indices first, and frees the
/// unsorted indices before it allocates the sorted values.
Matrix to_csr_low_memory(Matrix a) {
  if (a.format() != Format::coo || a.type() == Type::none || a.device().backend() != Backend::cpu ||
      !find_first_decrease(a.rows())) {
    return to_csr(a, Ids::drop);
  }
  const SortJob values{
      .keys = a.rows(), .max_key = a.shape().rows - 1, .payloads = {a.values()}, .returns_keys = false};
  a = to_csr(with_value_type(a, Type::none), Ids::drop);
  MatrixParts parts = a.parts();
  parts.values = sort(values).payloads[0];
  return Matrix(std::move(parts));
}

void check_vector_shape(Shape shape) {
  if (shape.rows != 1 && shape.columns != 1) {
    fail("a vector has one row or one column, but this is {} x {}", shape.rows, shape.columns);
  }
}

template <class Write>
void write_file(const fs::path& path, const Write& write) {
  ByteSink sink(path);
  write([&](std::string_view bytes) { sink.write(bytes); });
  sink.commit();
}

template <class Content>
void write_stream(std::ostream& stream, const Content& content) {
  write_matrix_market([&](std::string_view text) { stream << text; }, content.to(Device()));
  if (!stream.flush()) fail<FileError>("write: the output stream has failed");
}

}  // namespace

Matrix finalize_read_matrix(Matrix a, const Device& device, const ReadOptions& options) {
  a = with_value_type(a, options.type.value_or(a.type())).to(device);
  // A hypersparse matrix stays in COO, because its row offsets would be far larger than its entries.
  const bool is_hypersparse = a.format() != Format::csr && a.shape().rows / 64 > a.nnz() + (1 << 18);
  a = is_hypersparse ? to_coo(a, EntryOrder::row, Ids::drop) : to_csr_low_memory(std::move(a));
  device.synchronize();
  return a;
}

MatrixFileInfo read_file_in_batches(const fs::path& path, const ReadOptions& options,
                                    const BatchConsumer& consume_batch) {
  check_read_options(options);
  ByteSource source(path, options.progress);
  return run_with_file_context(source.name(), [&] {
    const FileFormat format = choose_input_format(source, options);
    if (is_text_format(format)) {
      const auto [remaining_entries, file_info] = parse_text_file(format, source, options, consume_batch);
      source.finish();
      consume_batch(remaining_entries.view_as_batch());
      return file_info;
    }
    if (const auto file_info = format == FileFormat::npz ? read_npz_in_batches(path, consume_batch) : std::nullopt)
      return *file_info;
    const Matrix coo = to_coo(read_in_format(format, source, options), EntryOrder::stored, Ids::drop);
    source.finish();
    consume_batch(coo);
    return MatrixFileInfo{coo.shape()};
  });
}

}  // namespace detail::io

Matrix read(const std::filesystem::path& path, const Device& device, const ReadOptions& options) {
  using namespace detail::io;
  check_read_options(options);
  ByteSource source(path, options.progress);
  return run_with_file_context(source.name(), [&] {
    Matrix a = read_in_format(choose_input_format(source, options), source, options);
    source.finish();
    return finalize_read_matrix(std::move(a), device, options);
  });
}

Array read_vector(const std::filesystem::path& path, const Device& device, std::optional<Type> type) {
  using namespace detail::io;
  ByteSource source(path, {});
  return run_with_file_context(source.name(), [&] {
    Array vector;
    const FileFormat format = detect_file_format(source);
    if (format == FileFormat::npy) {
      const NpyArray dense = read_npy(source);
      check_vector_shape(dense.matrix_shape());
      vector = dense.elements;
    } else if (format == FileFormat::edge_list) {
      vector = assemble_parsed_entries(parse_vector_table(source, type)).values();
    } else {
      const Matrix a = assemble_parsed_entries(parse_matrix_market(source, {.type = type}));
      check_vector_shape(a.shape());
      const std::int64_t size = a.shape().rows * a.shape().columns;
      if (size / 64 > a.nnz() && size > get_expansion_budget_bytes() / 8) {
        detail::fail("the {} entries would become a dense vector of {} elements; read it as a matrix", a.nnz(), size);
      }
      vector = to_dense(a);
    }
    source.finish();
    return with_value_type(vector, type.value_or(vector.type())).to(device);
  });
}

void write(const std::filesystem::path& path, const Matrix& a, std::optional<FileFormat> format,
           const FileMetadata& metadata) {
  using namespace detail::io;
  const Matrix host = a.to(Device());
  if (!format) format = choose_output_format(path);
  write_file(path, [&](const WriteCallback& output) {
    switch (format.value_or(FileFormat::matrix_market)) {
      case FileFormat::matrix_market:
        return write_matrix_market(output, host);
      case FileFormat::edge_list:
        return write_edge_list(output, host, choose_separator(path), metadata);
      case FileFormat::dimacs:
        return write_dimacs(output, host);
      case FileFormat::metis:
        return write_metis(output, host);
      case FileFormat::npz:
        return write_npz(output, host);
      case FileFormat::npy:
        return write_npy(output, to_dense(host), {a.shape().rows, a.shape().columns});
    }
  });
}

void write(const std::filesystem::path& path, const Array& vector) {
  using namespace detail::io;
  const std::optional<FileFormat> format = choose_output_format(path);
  if (format == FileFormat::npz || format == FileFormat::metis || format == FileFormat::dimacs) {
    detail::fail("write: the path of a vector must name a .npy, .csv or Matrix Market file, got {}", path.string());
  }
  const Array host = vector.stride() == 1 ? vector.to(Device()) : vector.copy(Device());
  write_file(path, [&](const WriteCallback& output) {
    format == FileFormat::npy         ? write_npy(output, host, {host.size()})
    : format == FileFormat::edge_list ? write_vector_table(output, host, choose_separator(path))
                                      : write_matrix_market(output, host);
  });
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  detail::io::write_file(path, [&](const detail::io::WriteCallback& output) { output(text); });
}

void write(std::ostream& stream, const Matrix& a) { detail::io::write_stream(stream, a); }
void write(std::ostream& stream, const Array& vector) { detail::io::write_stream(stream, vector); }

}  // namespace sparsa
