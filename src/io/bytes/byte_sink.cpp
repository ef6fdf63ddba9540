#include "io/bytes/byte_sink.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <zstd.h>

#include <cstring>

#include "core/fail.hpp"
#include "io/text/text_cursor.hpp"

namespace sparsa::detail::io {
namespace {

int choose_compression_filter(const std::filesystem::path& path) {
  for (const auto& [extension, filter] : {std::pair(".gz", ARCHIVE_FILTER_GZIP),
                                          {".bz2", ARCHIVE_FILTER_BZIP2},
                                          {".xz", ARCHIVE_FILTER_XZ},
                                          {".zst", ARCHIVE_FILTER_ZSTD}}) {
    if (to_lower_case(path.extension().string()) == extension) return filter;
  }
  return ARCHIVE_FILTER_NONE;
}

}  // namespace

bool has_compression_extension(const std::filesystem::path& path) {
  return choose_compression_filter(path) != ARCHIVE_FILTER_NONE;
}

bool write_archive_data(archive* writer, std::string_view bytes) {
  while (!bytes.empty()) {
    const la_ssize_t written = archive_write_data(writer, bytes.data(), std::min<std::size_t>(bytes.size(), 1 << 30));
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

ByteSink::ByteSink(const std::filesystem::path& path)
    : path_(path), file_(path), compressor_(nullptr, archive_write_free) {
  const int filter = choose_compression_filter(path);
  if (filter == ARCHIVE_FILTER_NONE) return;
  if (filter == ARCHIVE_FILTER_ZSTD) {
    zstd_ = {ZSTD_createCCtx(), ZSTD_freeCCtx};
    if (!zstd_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1);
    return;
  }
  compressor_.reset(archive_write_new());
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
  if (!compressor_ || !entry) throw std::bad_alloc();
  archive_entry_set_filetype(entry.get(), AE_IFREG);
  check_archive_status(archive_write_add_filter(compressor_.get(), filter) >= ARCHIVE_WARN);
  check_archive_status(archive_write_set_format_raw(compressor_.get()) == ARCHIVE_OK);
  check_archive_status(archive_write_set_bytes_in_last_block(compressor_.get(), 1) == ARCHIVE_OK);
  check_archive_status(archive_write_open_fd(compressor_.get(), file_.descriptor()) == ARCHIVE_OK);
  check_archive_status(archive_write_header(compressor_.get(), entry.get()) == ARCHIVE_OK);
}

void ByteSink::write(std::string_view bytes) {
  if (zstd_) return write_zstd(bytes, false);
  if (!compressor_) return file_.write(bytes);
  check_archive_status(write_archive_data(compressor_.get(), bytes));
}

void ByteSink::write_zstd(std::string_view bytes, bool ends_frame) {
  std::string buffer(ZSTD_CStreamOutSize(), '\0');
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (bool is_done = false; !is_done;) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const std::size_t pending =
        ZSTD_compressStream2(zstd_.get(), &output, &input, ends_frame ? ZSTD_e_end : ZSTD_e_continue);
    if (ZSTD_isError(pending) != 0) fail<FileError>("{}: cannot write: {}", path_.string(), ZSTD_getErrorName(pending));
    file_.write({buffer.data(), output.pos});
    is_done = ends_frame ? pending == 0 : input.pos == input.size;
  }
}

void ByteSink::commit() {
  if (zstd_) write_zstd({}, true);
  if (compressor_) check_archive_status(archive_write_close(compressor_.get()) == ARCHIVE_OK);
  file_.flush_to_disk();
  file_.commit();
}

void ByteSink::check_archive_status(bool succeeded) const {
  if (succeeded) return;
  const int code = archive_errno(compressor_.get());
  const char* cause = code > 0 ? std::strerror(code) : archive_error_string(compressor_.get());
  fail<FileError>("{}: cannot write: {}", path_.string(), cause != nullptr ? cause : "compression failed");
}

}  // namespace sparsa::detail::io
