#include "proto/data/dataset.h"

#include <lmdb.h>
#include <unistd.h>

#include "proto/data/arrays.h"
#include "tests/proto/encode.h"
#include "tests/proto/wire.h"
#include "tests/support/files.h"

namespace prune::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::Pair;

std::string dot(unsigned char value) { return encode_png({1, 1, 1}, {value}); }

/// The first pixel and the label of each image.
std::vector<std::pair<float, int>> contents(const Path& path, const Path& root = {}) {
  const auto dataset = open_dataset(path, root);
  std::vector<std::pair<float, int>> found(dataset->size());
  for (int i = 0; i < dataset->size(); ++i)
    found[i] = {dataset->image(i, {}).pixels[0], dataset->label(i)};
  return found;
}

std::string npy(const std::string& type, const std::string& shape, const std::string& data,
                const std::string& fortran = "False") {
  const std::string header =
      "{'descr': '" + type + "', 'fortran_order': " + fortran + ", 'shape': (" + shape + "), }\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

void write_lmdb(const Path& folder, const std::vector<std::string>& records) {
  MDB_env* environment = nullptr;
  MDB_txn* transaction = nullptr;
  MDB_dbi table = 0;
  ASSERT_EQ(mdb_env_create(&environment), 0);
  ASSERT_EQ(mdb_env_open(environment, folder.c_str(), MDB_NOSYNC, 0600), 0);
  ASSERT_EQ(mdb_txn_begin(environment, nullptr, 0, &transaction), 0);
  ASSERT_EQ(mdb_dbi_open(transaction, nullptr, 0, &table), 0);
  char name = 'a';
  for (const std::string& record : records) {
    MDB_val key{1, &++name};
    MDB_val value{record.size(), const_cast<char*>(record.data())};
    ASSERT_EQ(mdb_put(transaction, table, &key, &value, 0), 0);
  }
  ASSERT_EQ(mdb_txn_commit(transaction), 0);
  mdb_env_close(environment);
}

class Datasets : public ::testing::Test {
 protected:
  TemporaryFolder folder_;
};

TEST_F(Datasets, AFlatFolderHasNoLabelsAndSkipsOtherFiles) {
  folder_.write("b.PNG", dot(2));
  folder_.write("a.jpg", dot(1));
  folder_.write("._a.jpg", "a resource fork");
  folder_.write("notes.txt", "text");
  EXPECT_THAT(contents(folder_.path()), ElementsAre(Pair(1, kNoLabel), Pair(2, kNoLabel)));
}

TEST_F(Datasets, SubfoldersAreClassesInTheOrderOfTheirNames) {
  folder_.write("dog/deeper/1.png", dot(2));
  folder_.write("cat/1.png", dot(1));
  folder_.write(".cache/1.png", dot(3));
  EXPECT_THAT(contents(folder_.path()), ElementsAre(Pair(1, 0), Pair(2, 1)));
}

TEST_F(Datasets, AnEmptyOrMissingOneIsRefused) {
  EXPECT_REFUSED(open_dataset(folder_.path()), folder_.path().string(), "no images");
  EXPECT_REFUSED(open_dataset(folder_.path() / "absent"), "absent", "cannot be read");
  folder_.write("CURRENT", "");
  folder_.write("LOCK", "");
  EXPECT_REFUSED(open_dataset(folder_.path()), "LevelDB");
}

TEST_F(Datasets, AListTakesSpacesCommasCommentsAndARoot) {
  folder_.write("images/my cat.png", dot(1));
  folder_.write("images/b.png", dot(2));
  const Path list = folder_.write(
      "list.csv",
      "file,label\r\n# note\r\nimages/my cat.png 7\r\n\r\n\"images/b.png\",3\r\nimages/b.png");
  EXPECT_THAT(contents(list), ElementsAre(Pair(1, 7), Pair(2, 3), Pair(2, kNoLabel)));
  EXPECT_THAT(contents(folder_.write("rooted.txt", "b.png 4"), folder_.path() / "images/"),
              ElementsAre(Pair(2, 4)));
  EXPECT_THAT(contents(folder_.write("numpy.csv", "images/b.png,4.0\nimages/b.png,1.2e+01")),
              ElementsAre(Pair(2, 4), Pair(2, 12)));
  EXPECT_REFUSED(open_dataset(folder_.write("half.csv", "images/b.png,0.5")), "half.csv:1:");
  EXPECT_REFUSED(open_dataset(folder_.write("bad.txt", "images/b.png 1\ngone.png 2")),
                 "bad.txt:2:", "gone.png");
}

TEST_F(Datasets, ATableGivesTheCleanListOrSaysWhatIsAmbiguous) {
  folder_.write("in/a b.png", dot(1));
  folder_.write("in/c.png", dot(2));
  for (const char* text :
       {"7,in/a b.png\n3,in/c.png", "7 \"in/a b.png\"\n3   in/c.png", "in\\a b.png 7\nin\\c.png 3",
        "sep=;\nlabel;file\n7;in/a b.png\n3;in/c.png", "sep=|\nin/a b.png|7\nin/c.png|3",
        "My images, v1.2,,\n,,\nfile,width,class_id\nin/a b.png,640,7\nin/c.png,480,3",
        "A title,,\nin/a b.png,7,\nin/c.png,3,\"dark, and \"\"soft\"\"\"",
        ",path,y\n0,in/a b.png,7\n1,in/c.png,3",
        "label\tclass name\timage\tmask\n7\tcat\tin/a b.png\tin/c.png\n3\tdog\tin/c.png\tin/c.png"})
    EXPECT_THAT(contents(folder_.write("list.csv", text)), ElementsAre(Pair(1, 7), Pair(2, 3)))
        << text;
  EXPECT_THAT(contents(folder_.write("list.csv", "id,file,note\n5,in/c.png,dark")),
              ElementsAre(Pair(2, kNoLabel)));
  const auto open = [&](const char* text) { open_dataset(folder_.write("list.csv", text)); };
  EXPECT_REFUSED(open("in/c.png,3,640"), "list.csv:1:", "ambiguous", "2, 3");
  EXPECT_REFUSED(open("file,a,b\nin/c.png,3,640"), "ambiguous", "'a', 'b'");
  EXPECT_REFUSED(open("file,label,year\nin/c.png,cat,2020"), "class numbers");
  EXPECT_REFUSED(open("label,file\n3,gone.png\n4,in/c.png"), "list.csv:2:", "gone.png");
  EXPECT_REFUSED(open("3,in/c.png\n4,gone.png"), "list.csv:2:", "gone.png");
  EXPECT_REFUSED(open("PK\3\4..."), ".npy");
}

TEST_F(Datasets, AnLmdbMayEndBeforeItsFreePagesAndNotBeforeItsRecords) {
  const std::string record = wire::number(1, 1) + wire::number(2, 100) + wire::number(3, 100) +
                             wire::bytes(4, std::string(10000, 7));
  write_lmdb(folder_.path(), std::vector(3, record));
  const std::string whole = read_bytes(folder_.path() / "data.mdb");
  std::string promising = whole;
  for (const size_t header : {size_t{0}, static_cast<size_t>(getpagesize())})
    promising[header + 136] += 3;  // Its last page.
  EXPECT_EQ(contents(folder_.write("data.mdb", promising)).size(), 3);
  for (size_t size = 2 * getpagesize(); size < whole.size(); size += getpagesize())
    EXPECT_REFUSED(contents(folder_.write("data.mdb", whole.substr(0, size))), "truncated");
}

TEST_F(Datasets, ABrokenOrMisshapenImageIsRefusedByName) {
  folder_.write("broken.png", dot(1).substr(0, 40));
  folder_.write("small.png", dot(1));
  const PreprocessedImages images(open_dataset(folder_.path()), Preprocessor({}, {1, 2, 2}));
  std::vector<float> values(4);
  EXPECT_REFUSED(images.load(0, values), "broken.png", "broken PNG");
  EXPECT_REFUSED(images.load(1, values), "small.png", "1x1x1", "1x2x2");
}

TEST_F(Datasets, AnLmdbHoldsRawFloatAndEncodedDatums) {
  const std::string shape = wire::number(1, 3) + wire::number(2, 1) + wire::number(3, 1);
  write_lmdb(folder_.path(), {shape + wire::bytes(4, "\xc8\2\3") + wire::number(5, 4),
                              shape + wire::bytes(6, wire::raw<float>({-0.5, 0, 0})),
                              wire::bytes(4, dot(9)) + wire::number(5, 0) + wire::number(7, 1)});
  EXPECT_THAT(contents(folder_.path()),
              ElementsAre(Pair(200, 4), Pair(-0.5, kNoLabel), Pair(9, 0)));
  EXPECT_EQ(open_dataset(folder_.path())->image(0, {}).order, Image::Order::bgr);
}

TEST_F(Datasets, ADamagedLmdbIsRefused) {
  write_lmdb(folder_.path(),
             {wire::number(1, 3) + wire::number(2, 1) + wire::number(3, 1) + wire::bytes(4, "\1")});
  EXPECT_REFUSED(
      with_first_images(*open_dataset(folder_.path()), 1, INT64_MAX, [](const Image&) {}),
      "record 0", "holds 1");
  const Path file = folder_.path() / "data.mdb";
  resize_file(file, file_size(file) - 1);
  EXPECT_REFUSED(open_dataset(folder_.path()), "data.mdb", "truncated");
  EXPECT_REFUSED(open_dataset(folder_.write("other.mdb", std::string(9000, 'x'))), "other.mdb",
                 "not a readable LMDB");
}

TEST_F(Datasets, IdxFilesFindTheirLabelsPlainOrGzipped) {
  const std::string images =
      "\0\0\x08\3"
      "\0\0\0\2"
      "\0\0\0\1"
      "\0\0\0\2"
      "\xff\2\3\4"s;
  const std::string labels =
      "\0\0\x08\1"
      "\0\0\0\2"
      "\7\1"s;
  folder_.write("t-labels-idx1-ubyte", labels);
  folder_.write("t-labels-idx1-ubyte.gz", gzipped(labels));
  EXPECT_THAT(contents(folder_.write("t-images-idx3-ubyte", images)),
              ElementsAre(Pair(255, 7), Pair(3, 1)));
  EXPECT_THAT(contents(folder_.write("t-images-idx3-ubyte.gz", gzipped(images))),
              ElementsAre(Pair(255, 7), Pair(3, 1)));
  EXPECT_REFUSED(open_dataset(folder_.write("short", images.substr(0, images.size() - 1))), "short",
                 "truncated");
  EXPECT_REFUSED(open_dataset(folder_.write("short.gz", gzipped(images).substr(0, 15))), "short.gz",
                 "truncated");
}

TEST_F(Datasets, NumpyArraysHaveChannelsFirstOrLast) {
  folder_.write("first.labels.npy", npy("<i8", "2,", wire::raw<int64_t>({5, 6})));
  EXPECT_THAT(
      contents(folder_.write("first.npy", npy("<f4", "2, 1, 1, 1", wire::raw<float>({0.5, -1})))),
      ElementsAre(Pair(0.5, 5), Pair(-1, 6)));
  const Image image =
      open_dataset(folder_.write("last.npy", npy("|u1", "1, 5, 1, 2", "\1\2\1\2\1\2\1\2\1\2")))
          ->image(0, {});
  EXPECT_EQ(image.shape, (Shape{2, 5, 1}));
  EXPECT_THAT(image.pixels, ElementsAre(1, 1, 1, 1, 1, 2, 2, 2, 2, 2));
}

TEST_F(Datasets, NumpyRowsAreChannels) {
  const Image row =
      open_dataset(folder_.write("rows.npy", npy("|u1", "2, 5", "\1\1\1\1\1\1\2\3\4\5")))
          ->image(1, {});
  EXPECT_EQ(row.shape, (Shape{5, 1, 1}));
  EXPECT_THAT(row.pixels, ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(Datasets, NumpyArraysThatAreNotImagesAreRefused) {
  const auto open = [&](const std::string& bytes) {
    return open_dataset(folder_.write("x.npy", bytes));
  };
  EXPECT_REFUSED(open(npy("|u1", "1, 1, 1", "a", "True")), "x.npy", "Fortran");
  EXPECT_REFUSED(open(npy("<c8", "1, 1, 1", "abcdefgh")), "x.npy", "'c8'");
  EXPECT_REFUSED(open(npy("|u1", "2,", "ab")), "x.npy", "not 2");
  EXPECT_REFUSED(open(npy("|u1", "9999999999, 9999999999, 9", "a")), "x.npy", "truncated");
  EXPECT_REFUSED(open(npy("|u1", "1, 0, 1", "")), "x.npy", "empty");
  folder_.write("x.labels.npy", npy("|u1", "2,", "ab"));
  const auto unlabelled = open(npy("|u1", "1, 1, 1", "a"));
  EXPECT_EQ(unlabelled->label(0), kNoLabel);
  EXPECT_THAT(unlabelled->warnings(),
              ElementsAre(::testing::HasSubstr("x.labels.npy: 2 labels for 1 images")));
}

TEST_F(Datasets, NumpyFilesRoundTrip) {
  write_npy(Tensor({2, 1}, {1.5, -2}), folder_.path() / "x.npy");
  const Tensor tensor = read_npy(folder_.path() / "x.npy");
  EXPECT_EQ(tensor.dims(), (Dims{2, 1}));
  EXPECT_EQ(tensor.data()[1], -2);
  EXPECT_EQ(file_size(folder_.path() / "x.npy") % 64, 8U);
}

}  // namespace
}  // namespace prune::testing
