// The libFuzzer target of each parser. SPARSA_FUZZ names one, and scripts/fuzz runs them all.
//
// An input is a file. Reading it must either throw one of Sparsa's errors or return a valid matrix.
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>
#include <map>

#include "io/formats.hpp"

namespace {

using namespace sparsa;

void require(bool condition, const char* description) {
  if (condition) return;
  fmt::print(stderr, "Requirement violated: {}.\n", description);
  std::abort();
}

FileFormat get_selected_format() {
  const std::map<std::string, FileFormat> formats{{"mtx", FileFormat::matrix_market}, {"edges", FileFormat::edge_list},
                                                  {"metis", FileFormat::metis},       {"dimacs", FileFormat::dimacs},
                                                  {"npy", FileFormat::npy},           {"npz", FileFormat::npz}};
  const char* name = std::getenv("SPARSA_FUZZ");
  require(name != nullptr && formats.contains(name), "SPARSA_FUZZ is mtx, edges, metis, dimacs, npy or npz");
  return formats.at(name);
}

/// A mutated zip would rarely pass its checksums, so members may also be given as "@@name\nbytes", to be zipped here.
std::string build_zip(std::string_view members) {
  std::string zip;
  const auto append_word = [&](std::uint32_t word) { zip.append(reinterpret_cast<const char*>(&word), sizeof word); };
  while (members.starts_with("@@")) {
    std::string_view bytes = members.substr(2, members.find("@@", 2) - 2);
    members.remove_prefix(2 + bytes.size());
    const std::string_view name = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(name.size() + 1, bytes.size()));
    zip += "PK\3\4\x14" + std::string(9, '\0');
    append_word(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
    for (const std::size_t size : {bytes.size(), bytes.size(), name.size()}) append_word(size);
    zip.append(name).append(bytes);
  }
  return zip + "PK\5\6" + std::string(18, '\0');
}

std::filesystem::path write_memory_file(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "the input is written");
  return fmt::format("/proc/self/fd/{}", file);
}

template <class Read>
auto try_read(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const FileError&) {
    return {};
  } catch (const OutOfMemory& error) {
    require(false, fmt::format("a small file takes little memory: {}", error.what()).c_str());
    return {};
  }
}

/// The constructors throw if an index or an offset is wrong.
void validate(const Matrix& a) {
  std::ignore = a.format() == Format::csr ? Matrix::csr(a.shape(), a.offsets(), a.columns(), a.values())
                                          : Matrix::coo(a.shape(), a.rows(), a.columns(), a.values());
}

/// Reads `path` in batches, as a distributed read does, and compares the result with `matrix`.
void compare_with_batches(const std::filesystem::path& path, const ReadOptions& options, const Matrix& matrix) {
  std::int64_t entries = 0;
  const auto metadata = try_read(
      [&] { return detail::io::read_file_in_batches(path, options, [&](const Matrix& a) { entries += a.nnz(); }); });
  if (!metadata) return;
  require(metadata->shape == matrix.shape(), "batches give the same shape");
  require(metadata->symmetry != detail::io::Symmetry::none || entries == matrix.nnz(), "batches give as many entries");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const FileFormat format = get_selected_format();
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::filesystem::path path =
      input.starts_with("@@") ? write_memory_file(build_zip(input)) : write_memory_file(input);

  // The input's size selects the options, so that the command can reproduce any failure from the file alone.
  const std::optional<Type> types[] = {{}, Type::none, Type::int32, {}, Type::float32, Type::complex64, Type::int64};
  const ReadOptions options{types[size % 7], format, format == FileFormat::edge_list && size % 2 == 0};
  if (const auto a = try_read([&] { return read(path, {}, options); })) {
    validate(*a);
    require(!options.type || a->type() == options.type, "the matrix has the type that was asked for");
    compare_with_batches(path, options, *a);
  } else if (format == FileFormat::npz) {
    try_read([&] { return detail::io::read_file_in_batches(path, options, [](const Matrix& /*batch*/) {}); });
  }
  if (size % 3 == 0 &&
      (format == FileFormat::matrix_market || format == FileFormat::npy || format == FileFormat::edge_list)) {
    try_read([&] { return read_vector(path); });
  }
  return 0;
}
