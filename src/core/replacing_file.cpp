#include "core/replacing_file.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.hpp"

namespace sparsa::detail {
namespace core {
namespace {

/// Resolves symbolic links, including, unlike `canonical`, one whose target does not exist yet. The links must not form
/// a cycle.
std::filesystem::path follow_links(std::filesystem::path path) {
  for (std::error_code error; is_symlink(path, error);) path = path.parent_path() / read_symlink(path);
  return path;
}

/// Whether the file has an access control list or extended attributes in the `user` namespace.
bool has_extended_attributes(const std::filesystem::path& path) {
  std::string names(std::max<ssize_t>(::listxattr(path.c_str(), nullptr, 0), 0), '\0');
  ::listxattr(path.c_str(), names.data(), names.size());
  return names.contains("user.") || names.contains("system.");
}

}  // namespace
}  // namespace core

ReplacingFile::ReplacingFile(std::filesystem::path path) : path_(std::move(path)), target_(path_) {
  using namespace core;
  struct stat existing{};
  const bool exists = ::stat(path_.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_from_errno();
  struct stat output{};
  if (exists && ::fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == existing.st_dev &&
      output.st_ino == existing.st_ino) {
    // The path is standard output, such as /dev/stdout. Replacing that file would lose what the shell is appending to.
    descriptor_ = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (exists) {
    if (::access(path_.c_str(), W_OK) != 0) fail_from_errno();
    target_ = follow_links(path_);
    // The content may be private, so the temporary file has mode 0600 until it has the old file's owner.
    create_temporary(target_.parent_path(), 0600);
    can_rename_ = descriptor_ >= 0 && existing.st_nlink == 1 && !has_extended_attributes(target_) &&
                  !has_extended_attributes(temporary_) &&
                  ::fchown(descriptor_, existing.st_uid, existing.st_gid) == 0 &&
                  ::fchmod(descriptor_, existing.st_mode & 07777) == 0;
    if (descriptor_ < 0 && (errno == EACCES || errno == EROFS))
      create_temporary(std::filesystem::temp_directory_path(), 0600);
  } else {
    target_ = follow_links(path_);
    create_temporary(target_.parent_path(), 0666);
  }
  if (descriptor_ < 0) fail_from_errno();
}

void ReplacingFile::create_temporary(const std::filesystem::path& directory, unsigned mode) {
  std::random_device random;
  temporary_ = directory / fmt::format(".sparsa-{:08x}{:08x}.tmp", random(), random());
  descriptor_ = ::open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

ReplacingFile::~ReplacingFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void ReplacingFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_from_errno();
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void ReplacingFile::flush_to_disk() {
  if (!temporary_.empty() && ::fdatasync(descriptor_) != 0) fail_from_errno();
}

void ReplacingFile::commit() {
  if (!can_rename_) return copy_into_target();
  // Closing reports the errors that a network file system has deferred.
  if (::close(::dup(descriptor_)) != 0) fail_from_errno();
  if (temporary_.empty() || ::rename(temporary_.c_str(), target_.c_str()) == 0) return temporary_.clear();
  // Renaming fails with EBUSY if the target is a mount point, such as a file bind-mounted into a container.
  errno == EBUSY ? copy_into_target() : fail_from_errno();
}

void ReplacingFile::copy_into_target() {
  const int target = ::open(target_.c_str(), O_WRONLY | O_CLOEXEC);
  if (target < 0) fail_from_errno();
  const std::unique_ptr<const int, void (*)(const int*)> closer(&target, [](const int* opened) { ::close(*opened); });
  const off_t size = ::lseek(descriptor_, 0, SEEK_END);
  // Reserving the space first leaves the old content intact if the disk is full.
  if (size > 0 && ::fallocate(target, FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP) fail_from_errno();
  for (off_t offset = 0; offset < size;) {
    if (::sendfile(target, descriptor_, &offset, size - offset) < 0 && errno != EINTR) fail_from_errno();
  }
  if (::ftruncate(target, size) != 0 || ::fdatasync(target) != 0) fail_from_errno();
}

void ReplacingFile::fail_from_errno() const {
  fail<FileError>("{}: cannot write: {}", path_.string(), std::generic_category().message(errno));
}

}  // namespace sparsa::detail
