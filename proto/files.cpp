#include "proto/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <span>

#include "runtime/error.h"
#include "runtime/module.h"

namespace prune {

MappedFile::MappedFile(const InputFile& file, size_t most_mebibytes) {
  const auto fail = [&](const std::string& cause) { throw InputError(cause, file.path.string()); };
  const auto too_large = [&] {
    fail(fmt::format("over the limit of {} MiB for a file of its kind", most_mebibytes));
  };
  if (file.bytes) {
    bytes_ = *file.bytes;
    if (bytes_.size() > most_mebibytes << 20) too_large();
    return;
  }
  const int descriptor = open(file.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail(fmt::format("cannot be read: {}", std::strerror(errno)));
  struct stat status{};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const bool fits = static_cast<size_t>(status.st_size) <= most_mebibytes << 20;
  mapped_ = regular && fits && status.st_size > 0;
  void* data =
      mapped_ ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
  const int cause = errno;
  close(descriptor);
  if (!regular)
    fail(fmt::format("expected a file, but this is {}",
                     S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device"));
  if (!fits) too_large();
  if (data == MAP_FAILED) fail(fmt::format("cannot be read: {}", std::strerror(cause)));
  bytes_ = {static_cast<const char*>(data), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (mapped_) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

FileWriter::FileWriter(Path path) : path_(std::move(path)) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path_, ignored);
  if (is_regular_file(status) && is_symlink(path_, ignored)) path_ = canonical(path_);
  create_directories(path_.parent_path(), ignored);
  // A device or pipe cannot be replaced.
  if (!exists(status) || is_regular_file(status))
    partial_ =
        path_.parent_path() / fmt::format(".{}.{}.partial", path_.filename().string(), getpid());
  descriptor_ = open((partial_.empty() ? path_ : partial_).c_str(),
                     O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse("{}: cannot be written: {}", path_.string(), std::strerror(errno));
}

FileWriter::~FileWriter() {
  close(descriptor_);
  if (!partial_.empty()) unlink(partial_.c_str());
}

void FileWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void FileWriter::commit() {
  if (partial_.empty()) return;
  if (fsync(descriptor_) != 0 || rename(partial_.c_str(), path_.c_str()) != 0) fail();
  partial_.clear();
}

void FileWriter::fail() const {
  throw std::runtime_error(
      fmt::format("{}: cannot be written: {}", path_.string(), std::strerror(errno)));
}

void write_file(const Path& path, std::string_view bytes) {
  FileWriter writer(path);
  writer.write(bytes);
  writer.commit();
}

void require_writable(const Path& file, const std::vector<Path>& inputs) {
  std::error_code ignored;
  for (const Path& input : std::span(inputs).first(is_there(file) ? inputs.size() : 0)) {
    if (std::filesystem::equivalent(file, input, ignored))
      refuse(
          "{} is an input of this run and would be overwritten: choose another place for the "
          "output",
          file.string());
  }
  if (std::filesystem::is_directory(file, ignored))
    refuse("{} cannot be written: it is a folder", file.string());
  Path existing = std::filesystem::absolute(file).parent_path();
  while (!std::filesystem::exists(existing, ignored) && existing.has_relative_path())
    existing = existing.parent_path();
  if (!std::filesystem::is_directory(existing, ignored))
    refuse("{} cannot be written: {} is not a folder", file.string(), existing.string());
  if (access(existing.c_str(), W_OK | X_OK) != 0)
    refuse("{} cannot be written: no permission for {}", file.string(), existing.string());
}

Path locate_named(const Path& name, const Path& folder, const char* extension, const char* what) {
  if (name.has_parent_path()) return name;
  const Path shipped = installation_folder() / "share/prune" / folder;
  for (const Path& place :
       {name, Path(name) += extension, shipped / name, shipped / name += extension}) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(place, ignored)) return place;
  }
  refuse("{}: no such {} in the working folder or in {}", name.string(), what, shipped.string());
}

bool is_there(const Path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

Path locate_beside(const Path& file, const Path& named) {
  const Path beside = file.parent_path() / named;
  return !named.empty() && !is_there(named) && is_there(beside) ? beside : named;
}

std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:08x}",
                     crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace prune
