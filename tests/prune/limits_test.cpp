// Each documented limit, passed by far, in a process that may take 2 GB.

#include <gmock/gmock.h>
#include <zlib.h>

#include "tests/proto/wire.h"
#include "tests/prune/workbench.h"

namespace prune::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string repeated(std::string text, size_t bytes) {
  while (text.size() < bytes) text += text;
  return text;
}

class Limits : public Workbench {
 protected:
  /// `command` ends with the flag that takes the file.
  void expect_refused(const std::string& command, const std::string& file,
                      const char* cause) const {
    EXPECT_EQ(
        status_of(command + " " + file + " --threads 1", "ulimit -v 2000000; OMP_NUM_THREADS=1"), 2)
        << file;
    EXPECT_THAT(read_bytes(at("stderr")), AllOf(HasSubstr(file), HasSubstr(cause)));
  }

  std::string file(const std::string& name, const std::string& bytes) const {
    folder_.write(name, bytes);
    return name;
  }

  std::string sparse_file(const std::string& name, size_t bytes) const {
    resize_file(folder_.write(name, "# "), bytes);
    return name;
  }

  const std::string model_ = "info --model";
  const std::string weights_ = "info --model net.prototxt --weights";
  const std::string data_ = "test --model net.prototxt --data";
  const std::string timing_ = "explain --model any.json --baseline";
};

TEST_F(Limits, OfAFilesSize) {
  constexpr size_t kHuge = size_t{3} << 30;
  expect_refused(model_, sparse_file("large.prototxt", 9 << 20), "limit of 8 MiB");
  expect_refused(model_, sparse_file("huge.prototxt", kHuge), "limit");
  expect_refused(model_, sparse_file("huge.onnx", kHuge), "limit");
  expect_refused(weights_, sparse_file("huge.caffemodel", kHuge), "limit");
  expect_refused("--recipe", sparse_file("large.yaml", 2 << 20), "limit of 1 MiB");
  expect_refused(timing_, sparse_file("large.json", 129 << 20), "limit of 128 MiB");
  expect_refused(data_, sparse_file("large.txt", 257 << 20), "limit of 256 MiB");
}

TEST_F(Limits, OfWhatAGzippedFileUnpacksTo) {
  const std::string zeros(1 << 20, '\0');
  gzFile member = gzopen(at("member.gz").c_str(), "wb");
  gzwrite(member, zeros.data(), zeros.size());
  gzclose(member);
  expect_refused(data_, file("bomb.gz", repeated(read_bytes(at("member.gz")), 4 << 20)),
                 "unpacked");
}

TEST_F(Limits, OfNesting) {
  expect_refused(model_, file("deep.prototxt", repeated("a {", 1 << 20)), "too deep");
  expect_refused(timing_, file("deep.json", repeated("[", 1 << 20)), "nested");
  expect_refused("--recipe", file("deep.yaml", "layers: " + repeated("[", 1 << 18)),
                 "not valid YAML");
}

TEST_F(Limits, OfLayersAndLines) {
  expect_refused(model_, file("long.prototxt", repeated("layer{}", 7 << 20)), "limit of 10000");
  expect_refused(weights_, file("long.caffemodel", repeated(wire::bytes(100, ""), 32 << 20)),
                 "layers and tensors");
  expect_refused(model_, file("long.onnx", wire::bytes(7, repeated(wire::bytes(1, ""), 64 << 20))),
                 "layers and tensors");
  expect_refused(data_, file("long.txt", repeated("a\n", 64 << 20)), "lines");
  expect_refused(timing_, file("long.json", "[" + repeated("0,", 64 << 20)), "values");
}

TEST_F(Limits, OfTensorsAndImages) {
  const auto layer = [](int side, int outputs, int kernel) {
    return fmt::format(R"(input: "x" input_shape {{ dim: [1, 1, {0}, {0}] }}
        layer {{ name: "c" type: "Convolution" bottom: "x" top: "c"
                 convolution_param {{ num_output: {1} kernel_size: {2} }} }})",
                       side, outputs, kernel);
  };
  expect_refused(model_, file("input.prototxt", layer(100000, 1, 1)), "at most");
  expect_refused(model_, file("output.prototxt", layer(1000, 100000, 1)), "elements");
  expect_refused(model_, file("work.prototxt", layer(30000, 1, 10000)), "multiply-accumulates");
  expect_refused(model_, file("kernel.prototxt", layer(30000, 1, 20000)), "16384");

  std::string bitmap = read_bytes(Path(PRUNE_SOURCE_DIR) / "tests/data/images/RGB.bmp");
  bitmap.replace(18, 8, wire::raw<int32_t>({60000, 60000}));
  expect_refused(data_, file("vast.bmp", bitmap), "over the limit");
}

TEST_F(Limits, YamlAliasesAreNotExpanded) {
  std::string text = "layers:\n  a0: &a0 [x, x]\n";
  for (int i = 1; i < 64; ++i) text += fmt::format("  a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  expect_refused("--recipe", file("laughs.yaml", text), "layers.a0");
}

}  // namespace
}  // namespace prune::testing
