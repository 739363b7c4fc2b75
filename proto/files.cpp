#include "proto/files.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <memory>

#include "runtime/error.h"

namespace prune {
namespace {

constexpr size_t kMaxUnpackedBytes = size_t{1} << 30;

std::string from_utf16(const Path& path, std::string_view bytes, const char* encoding) {
  std::string text(bytes.size() * 2, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    refuse("{}: it is UTF-16; save it as UTF-8", path.string());
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (in_left > 0)
    refuse("{}: it starts as UTF-16 text but is broken at byte {}", path.string(),
           bytes.size() - in_left);
  text.resize(text.size() - out_left);
  return text;
}

std::string to_utf8(const Path& path, std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0))
    return from_utf16(path, bytes, "UTF-16LE");
  if (bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0))
    return from_utf16(path, bytes, "UTF-16BE");
  return std::string(bytes);
}

}  // namespace

MappedFile::MappedFile(const Path& path, size_t most_mebibytes) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) refuse("{}: cannot be read: {}", path.string(), std::strerror(errno));
  struct stat status{};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const bool fits = static_cast<size_t>(status.st_size) <= most_mebibytes << 20;
  void* data = regular && fits && status.st_size > 0
                   ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                   : nullptr;
  const int cause = errno;
  close(descriptor);
  if (!regular)
    refuse("{}: expected a file, but this is {}", path.string(),
           S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device");
  if (!fits)
    refuse("{}: over the limit of {} MiB for a file of its kind", path.string(), most_mebibytes);
  if (data == MAP_FAILED) refuse("{}: cannot be read: {}", path.string(), std::strerror(cause));
  bytes_ = {static_cast<const char*>(data), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void refuse_placeholder(const Path& path, std::string_view bytes) {
  const std::string head = lower_case(std::string(trimmed(bytes.substr(0, 256))));
  if (head.starts_with("version https://git-lfs")) {
    refuse("{}: this is a Git LFS pointer, not the file itself; run 'git lfs pull'", path.string());
  }
  if (head.starts_with("<!doctype html") || head.starts_with("<html")) {
    refuse("{}: this is a web page, not the file itself; download the raw file", path.string());
  }
}

std::string read_text(const Path& path, size_t most_mebibytes) {
  const MappedFile file(path, most_mebibytes);
  std::string text = to_utf8(path, file.bytes());
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos)
    refuse("{}: expected text, but this is a binary file", path.string());
  refuse_placeholder(path, text);
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
  return text;
}

std::string read_maybe_gzipped(const Path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) refuse("{}: cannot be read: {}", path.string(), std::strerror(errno));
  // Measured first, so that a file over the limit takes no memory.
  size_t size = 0;
  std::string bytes(1 << 16, '\0');
  for (int count = 0; (count = gzread(file.get(), bytes.data(), bytes.size())) > 0;) {
    size += count;
    if (size > kMaxUnpackedBytes)
      refuse("{}: over the limit of {} GiB unpacked", path.string(), kMaxUnpackedBytes >> 30);
  }
  int code = Z_OK;
  gzerror(file.get(), &code);
  bytes.resize(code == Z_OK ? size : 0);
  if (code != Z_OK || gzrewind(file.get()) != 0 ||
      gzfread(bytes.data(), 1, size, file.get()) != size)
    refuse("{}: the compressed data is truncated or corrupt", path.string());
  return bytes;
}

FileWriter::FileWriter(Path path)
    : path_(std::move(path)),
      partial_(path_.parent_path() /
               fmt::format(".{}.{}.partial", path_.filename().string(), getpid())) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path_, ignored);
  if (exists(status) && !is_regular_file(status))
    partial_.clear();  // A device or pipe cannot be replaced.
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

std::string lower_case(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t begin = text.find_first_not_of(kSpace);
  return begin == std::string_view::npos
             ? ""
             : text.substr(begin, text.find_last_not_of(kSpace) + 1 - begin);
}

}  // namespace prune
