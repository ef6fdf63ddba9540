#include "io/bytes/input_file.hpp"

#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace sparsa::detail::io {
namespace {

constexpr std::size_t input_block_bytes = 1 << 17;
constexpr std::string_view gzip_magic = "\x1f\x8b";

}  // namespace

InputFile::InputFile(const std::filesystem::path& path, std::function<void()> on_interrupt)
    : on_interrupt_(std::move(on_interrupt)), file_(nullptr, std::fclose), input_(input_block_bytes) {
  // Opening a named pipe blocks until it has a writer, so a signal can interrupt it.
  for (file_.reset(std::fopen(path.c_str(), "rbe")); !file_; file_.reset(std::fopen(path.c_str(), "rbe"))) {
    if (errno != EINTR) throw InputFileError(std::strerror(errno));
    on_interrupt_();
  }
  refill();
  if (!unread_.starts_with(gzip_magic)) return;
  output_.resize(input_block_bytes);
  inflater_ = {new z_stream{}, [](z_stream* stream) {
                 inflateEnd(stream);
                 delete stream;
               }};
  constexpr int gzip_only = 16;
  if (inflateInit2(inflater_.get(), MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc();
}

void InputFile::refill() {
  std::size_t size = unread_.size();
  if (size > 0) std::memmove(input_.data(), unread_.data(), size);
  for (;;) {
    const std::size_t count = std::fread(input_.data() + size, 1, input_.size() - size, file_.get());
    size += count;
    bytes_read_ += static_cast<std::int64_t>(count);
    if (std::ferror(file_.get()) == 0) break;
    if (errno != EINTR) throw InputFileError(std::strerror(errno));
    std::clearerr(file_.get());
    on_interrupt_();
  }
  unread_ = {input_.data(), size};
}

std::string_view InputFile::read_block() {
  if (is_gzip()) return inflate_block();
  if (unread_.empty()) refill();
  return std::exchange(unread_, {});
}

std::string_view InputFile::inflate_block() {
  z_stream& stream = *inflater_;
  stream.next_out = reinterpret_cast<Bytef*>(output_.data());
  stream.avail_out = output_.size();
  while (stream.avail_out > 0) {
    if (unread_.size() < gzip_magic.size()) refill();
    // A file may hold concatenated gzip streams. As in gzip, other bytes after the last stream are ignored.
    if (!is_within_stream_ && !unread_.starts_with(gzip_magic)) break;
    stream.next_in = reinterpret_cast<Bytef*>(input_.data() + (unread_.data() - input_.data()));
    stream.avail_in = unread_.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    unread_.remove_prefix(unread_.size() - stream.avail_in);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) throw InputFileError("the gzip data is truncated");
    if (status != Z_OK && status != Z_STREAM_END) throw InputFileError("the gzip data is corrupt");
    is_within_stream_ = status == Z_OK;
    if (!is_within_stream_) inflateReset(&stream);
  }
  return {output_.data(), output_.size() - stream.avail_out};
}

}  // namespace sparsa::detail::io
