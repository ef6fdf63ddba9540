#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "core/replacing_file.hpp"

struct archive;
struct ZSTD_CCtx_s;

namespace sparsa::detail::io {

bool has_compression_extension(const std::filesystem::path& path);

/// Writes all of `bytes`, in several calls because libarchive accepts at most 2 GiB per call. Returns false on failure.
bool write_archive_data(archive* writer, std::string_view bytes);

/// An output file, compressed if its name ends in .gz, .bz2, .xz or .zst. The destination is unchanged until `commit`.
class ByteSink {
 public:
  explicit ByteSink(const std::filesystem::path& path);

  void write(std::string_view bytes);
  void commit();

 private:
  void check_archive_status(bool succeeded) const;
  void write_zstd(std::string_view bytes, bool ends_frame);

  std::filesystem::path path_;
  ReplacingFile file_;
  std::unique_ptr<archive, int (*)(archive*)> compressor_;
  std::shared_ptr<ZSTD_CCtx_s> zstd_;  // Used directly, because libarchive before 3.8 writes zstd without a checksum.
};

}  // namespace sparsa::detail::io
