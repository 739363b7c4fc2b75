#include "proto/text.h"

#include <iconv.h>

#include "runtime/error.h"

namespace prune {
namespace {

/// As much as is sound in `encoding`, as UTF-8, and how many bytes are left over.
std::pair<std::string, size_t> converted(std::string_view bytes, const char* encoding) {
  std::string text(bytes.size() * 2, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw std::runtime_error(fmt::format("the C library cannot read {}", encoding));
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return {std::move(text), in_left};
}

std::string from_utf16(const Path& path, std::string_view bytes, const char* encoding) {
  auto [text, left] = converted(bytes, encoding);
  if (left > 0)
    refuse("{}: it starts as UTF-16 text but is broken at byte {}", path.string(),
           bytes.size() - left);
  return std::move(text);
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

void refuse_placeholder(const Path& path, std::string_view bytes) {
  const std::string head = lower_case(std::string(trimmed(bytes.substr(0, 256))));
  if (head.starts_with("version https://git-lfs")) {
    refuse("{}: this is a Git LFS pointer, not the file itself; run 'git lfs pull'", path.string());
  }
  if (head.starts_with("<!doctype html") || head.starts_with("<html")) {
    refuse("{}: this is a web page, not the file itself; download the raw file", path.string());
  }
}

std::string read_text(const InputFile& input, size_t most_mebibytes) {
  const Path& path = input.path;
  const MappedFile file(input, most_mebibytes);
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

bool is_utf8(std::string_view text) { return converted(text, "UTF-8").second == 0; }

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
