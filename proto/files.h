#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prune {

using Path = std::filesystem::path;
using Warnings = std::vector<std::string>;

/// A file to read: on disk, or bytes in memory under a name that messages give them.
struct InputFile {
  InputFile(Path on_disk) : path(std::move(on_disk)) {}
  InputFile(Path name, std::string_view contents) : path(std::move(name)), bytes(contents) {}

  Path path;
  std::optional<std::string_view> bytes;  ///< They must outlive this.
};

/// A regular file's bytes, mapped into memory. Throws InputError if it cannot be read, or is over
/// the limit.
class MappedFile {
 public:
  explicit MappedFile(const InputFile& file, size_t most_mebibytes = SIZE_MAX >> 20);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
  bool mapped_ = false;
};

/// A file being written, in a folder that is made if need be. Every failure, a full disk too, is an
/// exception that names it.
class FileWriter {
 public:
  explicit FileWriter(Path path);
  ~FileWriter();
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;

  void write(std::string_view bytes);
  /// Flushes to the disk, then gives the file its name. Until then, an older one is untouched.
  void commit();

 private:
  [[noreturn]] void fail() const;

  Path path_;
  Path partial_;
  int descriptor_ = -1;
};

/// Writes a file whole or not at all.
void write_file(const Path& path, std::string_view bytes);

/// Refuses an output file that is one of the inputs, or that cannot be written.
void require_writable(const Path& file, const std::vector<Path>& inputs);

/// Caffe reads the paths in `file` from the working folder; beside the file is the other likely
/// place.
Path locate_beside(const Path& file, const Path& named);

/// A bare name is looked up in the working folder and then in the shipped `folder`, with and
/// without the extension.
Path locate_named(const Path& name, const Path& folder, const char* extension, const char* what);

/// False too for a name that cannot be looked up, so that opening it gives the message.
bool is_there(const Path& path);

/// Eight characters that change if the bytes do: a CRC-32.
std::string checksum_of(std::string_view bytes);

}  // namespace prune
