#include "tests/support/files.h"

#include "proto/text.h"

namespace prune::testing {
namespace {

using namespace std::string_literals;

TEST(Files, TextIsUtf8WithPlainLineEndsHoweverItWasSaved) {
  const TemporaryFolder folder;
  for (const std::string& bytes : {"a\nb\n"s, "a\r\nb\r"s,
                                   "\xef\xbb\xbf"
                                   "a\nb\n"s,
                                   "\xff\xfe"
                                   "a\0\r\0\n\0b\0\n\0"s,
                                   "\xfe\xff\0a\0\n\0b\0\n"s}) {
    EXPECT_EQ(read_text(folder.write("text", bytes)), "a\nb\n");
  }
}

TEST(Files, WhatIsNotTextIsRefused) {
  const TemporaryFolder folder;
  EXPECT_REFUSED(read_text(folder.write("weights", "ab\0cd"s)), "weights", "binary");
  EXPECT_REFUSED(read_text(folder.path()), "a folder");
  EXPECT_REFUSED(read_text(folder.path() / "absent"), "absent", "cannot be read");
}

TEST(Files, AppearWholeOrNotAtAll) {
  const TemporaryFolder folder;
  const Path path = folder.write("file", "old");
  FileWriter(path).write("abandoned");
  EXPECT_EQ(read_bytes(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  write_file(path, "new");
  EXPECT_EQ(read_bytes(path), "new");
  EXPECT_REFUSED(write_file(path / "inside", ""), "inside", "cannot be written");
}

TEST(Files, AreWrittenThroughLinksAndIntoNewFolders) {
  const TemporaryFolder folder;
  const Path file = folder.path() / "absent" / "file";
  write_file(file, "old");
  const Path link = folder.path() / "link";
  std::filesystem::create_symlink(file, link);
  write_file(link, "new");
  EXPECT_TRUE(is_symlink(link));
  EXPECT_EQ(read_bytes(file), "new");
}

}  // namespace
}  // namespace prune::testing
