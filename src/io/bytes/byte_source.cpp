#include "io/bytes/byte_source.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "core/fail.hpp"
#include "io/text/text_cursor.hpp"
#include "sparsa/device/device.hpp"

namespace sparsa::detail::io {
namespace {

// docs/files.md documents these limits.
constexpr int64_t max_expansion_ratio = 100;
constexpr int max_archive_members = 10000;
constexpr std::size_t max_member_name_bytes = 1024;

int detect_compression_filter(std::string_view head) {
  if (head.starts_with("\x1f\x8b")) return ARCHIVE_FILTER_GZIP;
  if (head.starts_with("\xfd\x37zXZ")) return ARCHIVE_FILTER_XZ;
  if (head.size() < 4) return ARCHIVE_FILTER_NONE;
  if (head.starts_with("BZh") && head[3] >= '1' && head[3] <= '9') return ARCHIVE_FILTER_BZIP2;
  const bool is_skippable_frame = (head[0] & 0xf0) == 0x50 && head.substr(1, 3) == "\x2a\x4d\x18";
  return head.starts_with("\x28\xb5\x2f\xfd") || is_skippable_frame ? ARCHIVE_FILTER_ZSTD : ARCHIVE_FILTER_NONE;
}

}  // namespace

int64_t get_expansion_budget_bytes() {
  static const rlim_t cgroup_limit = [] {
    rlim_t bytes = 0;
    return std::ifstream("/sys/fs/cgroup/memory.max") >> bytes ? bytes : RLIM_INFINITY;
  }();
  rlim_t bytes = std::min<rlim_t>(Device().info().memory_bytes, cgroup_limit);
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA, RLIMIT_RSS}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  }
  return static_cast<int64_t>(bytes / 32);
}

ByteSource::ByteSource(std::filesystem::path path, std::function<void(double)> progress)
    : path_(std::move(path)),
      name_(path_.string()),
      progress_(std::move(progress)),
      middle_layer_(nullptr, archive_read_free),
      archive_(nullptr, archive_read_free) {
  if (open() && is_archive() && member_.extension() != ".npy") select_member();
  if (detect_compression_filter(head_) != ARCHIVE_FILTER_NONE || head_.starts_with("PK\3\4")) {
    fail<FileError>("{}: the file holds a nested archive or compressed file; unpack the outer one", name_);
  }
}

void ByteSource::select_member() {
  std::vector<std::filesystem::path> matrices;
  std::vector<std::filesystem::path> others;
  bool is_found = false;
  do {
    const std::string stem = to_lower_case(member_.stem().string());
    // Skip hidden files too: macOS adds a "._" metadata file for each member.
    if (!is_regular_ || stem.starts_with('.') || stem.starts_with("readme") || stem.starts_with("licen")) continue;
    const bool is_matrix = to_lower_case(member_.extension().string()) == ".mtx";
    const bool is_konect = member_.filename().string().starts_with("out.") && head_.starts_with('%');
    is_found = is_konect || (is_matrix && member_.stem() == member_.parent_path().filename());
    (is_matrix ? matrices : others).push_back(member_);
  } while (!is_found && open_next_member());

  if (!is_found) {
    const std::vector<std::filesystem::path>& candidates = matrices.empty() ? others : matrices;
    if (candidates.empty()) fail<FileError>("{}: the archive holds no matrix", name_);
    if (candidates.size() > 1) {
      fail<FileError>("{}: the archive holds several files, such as {} and {}; unpack it and name one", name_,
                      quote_excerpt(candidates[0].string()), quote_excerpt(candidates[1].string()));
    }
    if (!is_regular_file(path_))
      fail<FileError>("{}: this archive must be read twice, so it cannot come from a pipe", name_);
    for (bool has_more = open(); has_more && member_ != candidates[0];) has_more = open_next_member();
  }
  name_ += fmt::format(" ({})", quote_excerpt(member_.string()));
}

bool ByteSource::open() {
  archive_.reset(archive_read_new());
  middle_layer_.reset();
  state_ = {};
  if (!archive_) throw std::bad_alloc();
  try {
    outer_layer_.emplace(path_, [this] { report_progress(); });
  } catch (const InputFileError& error) {
    fail<FileError>("{}: cannot open: {}", name_, error.what());
  }
  read_ahead_ = {};
  read_ahead_ = read_outer_layer();
  open_middle_layer();
  for (const auto support : {archive_read_support_format_tar, archive_read_support_format_zip_streamable,
                             archive_read_support_format_empty, archive_read_support_format_raw}) {
    support(archive_.get());
  }
  if (archive_read_open(archive_.get(), this, nullptr, read_callback<&ByteSource::read_middle_layer>, nullptr) !=
      ARCHIVE_OK) {
    throw_archive_error(archive_.get());
  }
  return open_next_member();
}

void ByteSource::open_middle_layer() {
  const int compressor = detect_compression_filter(read_ahead_);
  if (compressor == ARCHIVE_FILTER_NONE || compressor == ARCHIVE_FILTER_GZIP) return;
  middle_layer_.reset(archive_read_new());
  archive* layer = middle_layer_.get();
  if (layer == nullptr) throw std::bad_alloc();
  archive_read_support_format_empty(layer);
  archive_read_support_format_raw(layer);
  // Set the filter explicitly. With auto-detection, libarchive would stack up to 25 filters, with no expansion check
  // between them.
  archive_entry* entry = nullptr;
  if (archive_read_append_filter(layer, compressor) < ARCHIVE_WARN ||
      archive_read_open(layer, this, nullptr, read_callback<&ByteSource::read_outer_layer>, nullptr) != ARCHIVE_OK ||
      (archive_error_string(layer) != nullptr) ||  // Otherwise the error would look like an empty file.
      archive_read_next_header(layer, &entry) < ARCHIVE_WARN) {
    throw_archive_error(layer);
  }
}

template <std::string_view (ByteSource::*read_layer)()>
std::ptrdiff_t ByteSource::read_callback(archive* /*layer*/, void* self, const void** bytes) {
  auto& source = *static_cast<ByteSource*>(self);
  try {
    source.rethrow_callback_error();
    const std::string_view block = (source.*read_layer)();
    *bytes = block.data();
    return std::ssize(block);
  } catch (...) {
    source.error_ = std::current_exception();
    return -1;
  }
}

std::string_view ByteSource::read_outer_layer() {
  if (!read_ahead_.empty()) return std::exchange(read_ahead_, {});
  try {
    const std::string_view block = outer_layer_->read_block();
    // Input to the middle layer gets a tighter limit: compressed data should not compress again, and may be slow to
    // decode.
    check_expansion(state_.outer, block.size(), middle_layer_ ? expansion_budget_ / 16 : get_max_excess_bytes());
    return block;
  } catch (const InputFileError& error) {
    throw_read_error(error.what());
  }
}

std::string_view ByteSource::read_middle_layer() {
  archive* layer = middle_layer_.get();
  if (layer == nullptr) return read_outer_layer();
  if (archive_format(layer) == ARCHIVE_FORMAT_EMPTY) return {};
  const void* bytes = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  if (state_.is_middle_at_end) return {};
  const int status = archive_read_data_block(layer, &bytes, &size, &offset);
  if (status < ARCHIVE_WARN) throw_archive_error(layer);
  state_.is_middle_at_end = status == ARCHIVE_EOF;
  check_expansion(state_.middle, size, get_max_excess_bytes());
  return {static_cast<const char*>(bytes), size};
}

void ByteSource::check_expansion(ExpansionCounter& counter, std::size_t bytes, int64_t max_excess_bytes) const {
  const int64_t consumed_bytes = outer_layer_->consumed_bytes();
  const int64_t permitted_bytes =
      max_expansion_ratio * (consumed_bytes - std::exchange(counter.last_consumed_bytes, consumed_bytes));
  counter.excess_bytes = std::max<int64_t>(counter.excess_bytes + static_cast<int64_t>(bytes) - permitted_bytes, 0);
  if (counter.excess_bytes <= max_excess_bytes) return;
  throw_read_error(fmt::format(
      "the content expands over {}-fold, like a decompression bomb, by more than the {} MiB that the available memory "
      "allows; if you trust the file, unpack it or save it uncompressed",
      max_expansion_ratio, max_excess_bytes >> 20));
}

bool ByteSource::open_next_member() {
  // Skip the member here, because libarchive would decompress the rest of it without the expansion check.
  if (state_.member_count > 0) skip_rest_of_member();
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  // Check `error_` too: libarchive treats a layer whose first read fails as an empty file.
  if (status < ARCHIVE_WARN || error_) throw_archive_error(archive_.get());
  head_.clear();
  head_offset_ = 0;
  is_member_at_end_ = status == ARCHIVE_EOF;
  if (is_member_at_end_) return false;
  if (++state_.member_count > max_archive_members)
    fail<FileError>("{}: the archive has over {} members", name_, max_archive_members);
  const char* member = archive_entry_pathname(entry);
  if (member != nullptr && std::strlen(member) > max_member_name_bytes) {
    fail<FileError>("{}: a member's name has over {} bytes", name_, max_member_name_bytes);
  }
  if (archive_format(archive_.get()) != ARCHIVE_FORMAT_RAW)
    member_ = member != nullptr && *member != '\0' ? member : "?";
  is_regular_ = archive_entry_filetype(entry) == AE_IFREG;
  std::string head(256, '\0');
  head.resize(read(head.data(), head.size()));
  head_ = std::move(head);
  return true;
}

std::size_t ByteSource::read(char* destination, std::size_t capacity) {
  std::size_t size = head_.copy(destination, capacity, head_offset_);
  head_offset_ += size;
  while (size < capacity && !is_member_at_end_) {
    const la_ssize_t read_count =
        archive_read_data(archive_.get(), destination + size, std::min<std::size_t>(capacity - size, 1 << 20));
    if (read_count < 0 || error_) throw_archive_error(archive_.get());
    check_expansion(state_.content, read_count, get_max_excess_bytes());
    size += read_count;
    is_member_at_end_ = read_count == 0;
  }
  return size;
}

void ByteSource::credit_array(int64_t count, int64_t element_bytes) {
  if (count <= (16 * expansion_budget_ - state_.credited_bytes) / element_bytes)
    state_.credited_bytes += count * element_bytes;
}

void ByteSource::credit_records(int64_t count, int64_t declared_count) {
  // An entry takes 16 bytes, so `expansion_budget_` entries take half the memory.
  constexpr int64_t max_record_bytes = 96;
  if (declared_count <= expansion_budget_) state_.credited_bytes += count * max_record_bytes;
}

void ByteSource::skip_rest_of_member() {
  for (char rest[4096]; read(rest, sizeof rest) > 0;) {
  }
}

void ByteSource::finish() {
  skip_rest_of_member();
  while (middle_layer_ && !read_middle_layer().empty()) {
  }
  while (outer_layer_->is_gzip() && !read_outer_layer().empty()) {
  }
}

void ByteSource::report_progress() const {
  if (!progress_) return;
  std::error_code size_error;
  const std::uintmax_t size = std::filesystem::file_size(path_, size_error);
  const bool is_known = outer_layer_ && size > 0 && !size_error;
  progress_(is_known ? std::min(static_cast<double>(outer_layer_->consumed_bytes()) / static_cast<double>(size), 1.0)
                     : 0);
}

void ByteSource::rethrow_callback_error() const {
  if (error_) std::rethrow_exception(error_);
}

void ByteSource::throw_read_error(std::string_view cause) const {
  fail<FileError>("{}: cannot read: {}", name_, cause);
}

void ByteSource::throw_archive_error(archive* layer) const {
  rethrow_callback_error();
  if (archive_errno(layer) == ENOMEM) throw_read_error("the decoder requires more memory than is available");
  const char* cause = archive_error_string(layer);
  throw_read_error(cause != nullptr ? cause : "the file is corrupt");
}

}  // namespace sparsa::detail::io
