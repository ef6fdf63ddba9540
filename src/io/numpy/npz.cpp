// The .npz format of scipy.sparse.save_npz: a zip archive with one .npy file per attribute of the matrix.
#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/dispatch.hpp"
#include "device/primitives/primitives.hpp"
#include "formats/checks.hpp"
#include "formats/host_indices.hpp"
#include "io/bytes/byte_sink.hpp"
#include "io/numpy/npy.hpp"
#include "io/text/text_cursor.hpp"
#include "sparsa/formats/convert.hpp"

namespace sparsa::detail::io {
namespace {

/// Reads the header of a data.npy that is about to be skipped, which raises the expansion limit as reading it would.
void credit_skipped_member(ByteSource& source) {
  if (source.content_name().stem() == "data") std::ignore = NpyReader(source);
}

/// The members of a .npz archive. Those in `requested_names` are loaded, and for the others only the name is recorded.
class NpzMembers {
 public:
  static constexpr std::string_view known_names[] = {"format", "shape", "data",   "indices", "indptr",
                                                     "row",    "col",   "coords", "offsets"};

  explicit NpzMembers(ByteSource& source, std::span<const std::string_view> requested_names = known_names) {
    if (!source.is_archive()) fail("the file is not a .npz archive");
    do {
      const std::string name = source.content_name().stem();
      const bool is_new = names_.insert(name).second;
      if (std::ranges::count(requested_names, name) == 0) {
        credit_skipped_member(source);
        continue;
      }
      if (!is_new) fail("the archive holds {}.npy twice", name);
      arrays_[name] = read_npy(source);
    } while (source.open_next_member());
  }

  [[nodiscard]] bool contains(const std::string& name) const { return names_.contains(name); }

  const NpyArray& operator[](const std::string& name) const {
    if (!contains(name)) fail("the archive lacks {}.npy, so it is not from scipy.sparse.save_npz", name);
    return arrays_.at(name);
  }

  [[nodiscard]] const Array& indices(const std::string& name) const {
    if (!is_index((*this)[name].elements.type())) fail("{}.npy must hold integers", name);
    return (*this)[name].elements;
  }

  [[nodiscard]] Shape shape() const {
    if (indices("shape").size() != 2) fail("the matrix must have 2 dimensions, got {}", indices("shape").size());
    const HostIndices extents(indices("shape"));
    if (extents[0] < 0 || extents[1] < 0) fail("the shape {} x {} is negative", extents[0], extents[1]);
    return {extents[0], extents[1]};
  }

  /// Returns data.npy, which must be a numeric array with `dimensions` dimensions.
  [[nodiscard]] const NpyArray& data(std::size_t dimensions) const {
    const NpyArray& data = (*this)["data"];
    if (data.shape.size() != dimensions || data.elements.type() == Type::none) {
      fail("data.npy must hold numbers in {} dimension(s)", dimensions);
    }
    return data;
  }

 private:
  std::map<std::string, NpyArray> arrays_;
  std::set<std::string> names_;
};

/// Reads a one-dimensional member in chunks, through a ByteSource of its own.
class NpzMemberStream {
 public:
  NpzMemberStream(const std::filesystem::path& path, std::string name) : name_(std::move(name)), source_(path, {}) {
    while (source_.content_name().stem() != name_) {
      credit_skipped_member(source_);
      if (!source_.open_next_member()) fail("the archive lacks {}.npy, so it is not from scipy.sparse.save_npz", name_);
    }
    reader_.emplace(source_);
  }

  [[nodiscard]] int64_t remaining_count() const { return reader_->remaining_count(); }

  NpyArray read_next(int64_t count) {
    NpyArray chunk = reader_->read_next(count);
    if (chunk.shape.size() != 1 || chunk.elements.type() == Type::none)
      fail("{}.npy must be a one-dimensional numeric array", name_);
    return chunk;
  }

  /// Reads the next `count` indices as int64, and checks that they are in [0, bound).
  Array read_indices(int64_t count, int64_t bound) {
    return converted(validate_indices(read_next(count).elements, {}, bound, fmt::format("a chunk of {}.npy", name_)),
                     Type::int64);
  }

 private:
  std::string name_;
  ByteSource source_;
  std::optional<NpyReader> reader_;
};

/// Expands streamed CSR or CSC offsets to the major index (row or column) of each entry.
class MajorIndexStream {
 public:
  MajorIndexStream(NpzMemberStream& offsets, int64_t major_count, int64_t nnz) : offsets_(offsets), nnz_(nnz) {
    if (offsets.remaining_count() - 1 != major_count || read_offset() != 0)
      fail("indptr.npy must have {} + 1 offsets and start at 0", major_count);
  }

  Array read_next(int64_t count) {
    Array major_indices = Array::uninitialized(Type::int64, count);
    for (int64_t& major : std::span(major_indices.data<int64_t>(), count)) {
      for (; entry_ == major_end_; ++major_) advance();
      major = major_;
      ++entry_;
    }
    return major_indices;
  }

  /// Validates the offsets that follow the last entry.
  void finish() {
    while (chunk_position_ < offset_chunk_.size() || offsets_.remaining_count() > 0) advance();
  }

 private:
  void advance() {
    if (const int64_t start = std::exchange(major_end_, read_offset()); major_end_ < start)
      fail("indptr.npy must be non-decreasing, but {} is followed by {}", start, major_end_);
  }

  int64_t read_offset() {
    if (chunk_position_ == offset_chunk_.size()) {
      if (offsets_.remaining_count() == 0) fail("indptr.npy ends at {}, but there are {} entries", major_end_, nnz_);
      offset_chunk_ = offsets_.read_indices(entries_per_batch, nnz_ + 1);
      chunk_position_ = 0;
    }
    return offset_chunk_.data<int64_t>()[chunk_position_++];
  }

  NpzMemberStream& offsets_;
  int64_t nnz_;
  Array offset_chunk_;
  int64_t chunk_position_ = 0;
  int64_t major_ = -1;
  int64_t entry_ = 0;
  int64_t major_end_ = 0;
};

/// Collects the COO entries of a BSR or DIA matrix, each with the position of its value in data.npy.
struct NpzEntryBuilder {
  void add(int64_t row, int64_t column, const NpyArray& data, std::initializer_list<int64_t> subscripts) {
    int64_t position = 0;
    for (std::size_t i = 0; i < subscripts.size(); ++i) {
      const std::size_t axis = data.is_column_major ? subscripts.size() - 1 - i : i;
      position = position * data.shape[axis] + subscripts.begin()[axis];
    }
    rows.push_back(row);
    columns.push_back(column);
    positions.push_back(position);
  }

  [[nodiscard]] Matrix build_coo(Shape shape, const NpyArray& data) const {
    const Type index_type = index_type_for(std::max(shape.rows, shape.columns));
    return Matrix::coo(shape, converted(rows, index_type), converted(columns, index_type),
                       gather_elements(data.elements, positions));
  }

  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  std::vector<int64_t> positions;
};

Matrix convert_npz_bsr(const NpzMembers& members, Shape shape) {
  const NpyArray& data = members.data(3);
  const int64_t height = data.shape[1];
  const int64_t width = data.shape[2];
  if (height == 0 || width == 0 || shape.rows % height != 0 || shape.columns % width != 0 ||
      data.shape[0] != members.indices("indices").size()) {
    fail("the {} blocks of {} x {} in data.npy do not match indices.npy and shape.npy", data.shape[0], height, width);
  }
  const Matrix blocks = to_coo(
      Matrix::csr({shape.rows / height, shape.columns / width}, members.indices("indptr"), members.indices("indices")));
  const HostIndices rows(blocks.rows());
  const HostIndices columns(blocks.columns());
  NpzEntryBuilder builder;
  for (int64_t block = 0; block < blocks.nnz(); ++block) {
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t j = 0; j < width; ++j)
        builder.add(rows[block] * height + i, columns[block] * width + j, data, {block, i, j});
    }
  }
  return builder.build_coo(shape, data);
}

/// Converts DIA to COO. As in SciPy, zeros on a diagonal are padding, and are dropped.
Matrix convert_npz_dia(const NpzMembers& members, Shape shape) {
  const NpyArray& data = members.data(2);
  if (data.shape[0] != members.indices("offsets").size())
    fail("data.npy has {} diagonals, but offsets.npy has {}", data.shape[0], members.indices("offsets").size());
  const HostIndices offsets(members.indices("offsets"));
  NpzEntryBuilder builder;
  for (int64_t diagonal = 0; diagonal < data.shape[0]; ++diagonal) {
    for (int64_t column = 0; column < std::min(data.shape[1], shape.columns); ++column) {
      if (offsets[diagonal] <= column && offsets[diagonal] > column - shape.rows) {
        builder.add(column - offsets[diagonal], column, data, {diagonal, column});
      }
    }
  }
  return without_zeros(builder.build_coo(shape, data), Ids::drop);
}

Matrix convert_npz_members(const NpzMembers& members) {
  const std::string& format = members["format"].text;
  const Shape shape = members.shape();
  if (format == "bsr") return convert_npz_bsr(members, shape);
  if (format == "dia") return convert_npz_dia(members, shape);
  if (format != "csr" && format != "csc" && format != "coo")
    fail("the format must be csr, csc, coo, bsr or dia, got {}", quote_excerpt(format));
  const Array& values = members.data(1).elements;
  if (format == "csr") return Matrix::csr(shape, members.indices("indptr"), members.indices("indices"), values);
  if (format == "csc") return Matrix::csc(shape, members.indices("indptr"), members.indices("indices"), values);
  if (!members.contains("coords")) return Matrix::coo(shape, members.indices("row"), members.indices("col"), values);
  const Array& coordinates = members.indices("coords");
  if (coordinates.size() != 2 * values.size() || members["coords"].is_column_major)
    fail("coords.npy must be a row-major 2 x {} array, to match data.npy", values.size());
  return Matrix::coo(shape, coordinates.slice(0, values.size()), coordinates.slice(values.size(), values.size()),
                     values);
}

/// Writes an uncompressed zip archive of .npy members to a WriteCallback.
class ZipWriter {
 public:
  explicit ZipWriter(const WriteCallback& output) : output_(output), zip_(archive_write_new(), archive_write_free) {
    if (!zip_) throw std::bad_alloc();
    const auto write_callback = [](archive* /*zip*/, void* self, const void* bytes, std::size_t size) -> la_ssize_t {
      auto& writer = *static_cast<ZipWriter*>(self);
      try {
        writer.output_({static_cast<const char*>(bytes), size});
        return static_cast<la_ssize_t>(size);
      } catch (...) {
        writer.error_ = std::current_exception();
        return -1;
      }
    };
    check_archive_status(archive_write_set_format_zip(zip_.get()) == ARCHIVE_OK &&
                         archive_write_zip_set_compression_store(zip_.get()) == ARCHIVE_OK &&
                         archive_write_set_bytes_per_block(zip_.get(), 0) == ARCHIVE_OK &&
                         archive_write_open(zip_.get(), this, nullptr, write_callback, nullptr) == ARCHIVE_OK);
  }

  void add(const std::string& name, std::string_view type, const std::vector<int64_t>& shape, std::string_view bytes) {
    const std::string header = format_npy_header(type, shape);
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    if (!entry) throw std::bad_alloc();
    archive_entry_set_pathname(entry.get(), (name + ".npy").c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(header) + std::ssize(bytes));
    check_archive_status(archive_write_header(zip_.get(), entry.get()) == ARCHIVE_OK);
    for (const std::string_view part : {std::string_view(header), bytes})
      check_archive_status(write_archive_data(zip_.get(), part));
  }

  void add(const std::string& name, const Array& array) {
    add(name, format_npy_descr(array.type()), {array.size()}, view_as_bytes(array));
  }
  void close() { check_archive_status(archive_write_close(zip_.get()) == ARCHIVE_OK); }

 private:
  void check_archive_status(bool succeeded) const {
    if (error_) std::rethrow_exception(error_);
    if (!succeeded) fail<FileError>("write: cannot create the .npz archive");
  }

  const WriteCallback& output_;
  std::exception_ptr error_;
  std::unique_ptr<archive, int (*)(archive*)> zip_;
};

}  // namespace

Matrix read_npz(ByteSource& source) {
  const NpzMembers members(source);
  const Matrix a = convert_npz_members(members);
  const bool is_pattern = members["data"].is_boolean && without_zeros(a, Ids::drop).nnz() == a.nnz();
  return is_pattern ? with_value_type(a, Type::none) : a;
}

std::optional<MatrixFileInfo> read_npz_in_batches(const std::filesystem::path& path,
                                                  const BatchConsumer& consume_batch) {
  if (!is_regular_file(path)) return {};
  ByteSource source(path, {});
  const NpzMembers members(source, std::span(NpzMembers::known_names).first(2));
  const std::string& format = members["format"].text;
  if ((format != "csr" && format != "csc" && format != "coo") || members.contains("coords")) return {};
  const Shape shape = members.shape();
  const Shape stored_shape = format == "csc" ? Shape{shape.columns, shape.rows} : shape;
  NpzMemberStream major_member(path, format == "coo" ? "row" : "indptr");
  NpzMemberStream minor_member(path, format == "coo" ? "col" : "indices");
  NpzMemberStream data(path, "data");
  if (minor_member.remaining_count() != data.remaining_count() ||
      (format == "coo" && major_member.remaining_count() != data.remaining_count())) {
    fail("the index arrays must have the length of data.npy, {}", data.remaining_count());
  }
  std::optional<MajorIndexStream> major_indices;
  if (format != "coo") major_indices.emplace(major_member, stored_shape.rows, data.remaining_count());
  MatrixFileInfo file_info{shape, Symmetry::none, true};
  do {
    const NpyArray values = data.read_next(entries_per_batch);
    const int64_t count = values.elements.size();
    const Matrix batch(
        {Format::coo, stored_shape,
         major_indices ? major_indices->read_next(count) : major_member.read_indices(count, stored_shape.rows),
         minor_member.read_indices(count, stored_shape.columns), values.elements});
    file_info.is_pattern = file_info.is_pattern && values.is_boolean && without_zeros(batch, Ids::drop).nnz() == count;
    consume_batch(format == "csc" ? transposed(batch) : batch);
  } while (data.remaining_count() > 0);
  if (major_indices) major_indices->finish();
  return file_info;
}

void write_npz(const WriteCallback& output, const Matrix& a) {
  ZipWriter zip(output);
  zip.add("format", "|S3", {}, name_of(a.format()));
  zip.add("shape", Array::copy_of({a.shape().rows, a.shape().columns}));
  zip.add("_is_array", "|b1", {}, "\1");
  const bool is_coo = a.format() == Format::coo;
  zip.add(is_coo ? "row" : "indptr", is_coo ? a.rows() : a.offsets());
  zip.add(is_coo ? "col" : "indices", a.format() == Format::csc ? a.rows() : a.columns());
  if (a.type() == Type::none) {
    zip.add("data", "|b1", {a.nnz()}, std::string(a.nnz(), '\1'));
  } else {
    zip.add("data", resolved(a).values());
  }
  zip.close();
}

}  // namespace sparsa::detail::io
