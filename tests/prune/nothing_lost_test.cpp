#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "proto/data/arrays.h"
#include "prune/commands/output_folder.h"
#include "tests/prune/workbench.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;
using NothingLost = Workbench;

const std::vector<std::string> kNames{"model", "weights", "report"};

void write_run(const Path& out, const std::string& mark) {
  OutputFolder folder(out, kNames, {});
  for (const std::string& name : kNames) write_file(folder.staged(name), mark);
  folder.commit();
}

TEST_F(NothingLost, KillingTwoWritersAtAnyMomentLeavesOneWholeRun) {
  write_run(at("out"), "first");
  folder_.write("out/notes", "the user's own");
  for (int trial = 0; trial < 60; ++trial) {
    std::array<pid_t, 2> writers{};
    for (pid_t& writer : writers) {
      writer = fork();
      for (int run = 0; writer == 0; ++run)
        write_run(at("out"), fmt::format("{} {}", getpid(), run));
    }
    usleep(1000 + 370 * trial);
    for (const pid_t writer : writers) kill(writer, SIGKILL);
    for (const pid_t writer : writers) waitpid(writer, nullptr, 0);
    for (const std::string& name : kNames)
      ASSERT_EQ(read_bytes(at("out/" + name)), read_bytes(at("out/model"))) << trial;
  }
  write_run(at("out"), "last");
  std::set<std::string> left;
  for (const auto& entry : std::filesystem::directory_iterator(at("out")))
    left.insert(entry.path().filename().string() + (entry.is_symlink() ? "@" : ""));
  EXPECT_EQ(left, (std::set<std::string>{"model", "weights", "report", "notes"}));
}

TEST_F(NothingLost, AWriteThatFailsLeavesTheOldOutput) {
  ASSERT_EQ(status_of("convert --model net.prototxt --out out/net.prototxt"), 0);
  const std::string before =
      read_bytes(at("out/net.prototxt")) + read_bytes(at("out/net.caffemodel"));
  EXPECT_EQ(status_of("convert --model net.prototxt --pad-channels 32 --out out/net.prototxt",
                      "trap '' XFSZ; ulimit -f 8;"),
            1);
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("cannot be written"));
  EXPECT_EQ(read_bytes(at("out/net.prototxt")) + read_bytes(at("out/net.caffemodel")), before);
}

TEST_F(NothingLost, ConvertingRemovesNoFileBesideItsOutput) {
  const Path own = folder_.write("copy_train_val.prototxt", "the user's own");
  EXPECT_EQ(status_of("convert --model net.prototxt --out copy.prototxt"), 2);
  EXPECT_EQ(read_bytes(own), "the user's own");
}

TEST_F(NothingLost, ConvertingKeepsWeightsThatItWasNotToldOf) {
  const Path own = folder_.write("copy.caffemodel", "the only copy");
  EXPECT_EQ(status_of("convert --model net.prototxt --out copy.prototxt"), 2);
  EXPECT_EQ(read_bytes(own), "the only copy");
}

TEST_F(NothingLost, OnlyTheSameModelsUntouchedResultIsReplaced) {
  run("layers: {a: {keep: 6}}");
  run("layers: {a: {keep: 7}}");
  EXPECT_FALSE(exists(at("out/earlier-1")));
  const std::string first = read_bytes(at("out/pruned.caffemodel"));

  copy(at("net.prototxt"), at("other.prototxt"));
  net_.nodes[0].parameters[0].tensor.mutable_values()[0] += 1;
  save_weights(net_, "other");
  CompressOptions other = recipe("");
  other.set = {"model=" + at("other.prototxt").string()};
  EXPECT_THAT(compress(other).json, HasSubstr("earlier-1"));
  EXPECT_TRUE(read_bytes(at("out/earlier-1/pruned.caffemodel")) == first);
  status_of("--recipe out/earlier-1/plan.yaml --out again");
  EXPECT_TRUE(read_bytes(at("again/pruned.caffemodel")) == first);

  const Path edited = folder_.write("out/pruned.prototxt", "edited");
  last_write_time(edited, last_write_time(edited) + std::chrono::minutes(1));
  compress(other);
  EXPECT_EQ(read_bytes(at("out/earlier-2/pruned.prototxt")), "edited");
}

TEST_F(NothingLost, SomebodyElsesFileIsRefusedBeforeAnyWork) {
  const Path own = folder_.write("out/report.html", "my thesis");
  EXPECT_REFUSED(run(""), "report.html would be overwritten");
  EXPECT_EQ(read_bytes(own), "my thesis");
}

TEST_F(NothingLost, AProgramInARecipesFileRunsOnlyWithConsent) {
  recipe(R"(timing: true
target: {macs: 1, command: [sh, -c, "touch ran; echo 1 ms", "{model}"]})");
  EXPECT_EQ(status_of("--recipe recipe.yaml --dry-run"), 2);
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("--allow-command"));
  EXPECT_FALSE(exists(at("ran")));
  EXPECT_EQ(status_of("--recipe recipe.yaml --dry-run --allow-command"), 0);
  EXPECT_TRUE(exists(at("ran")));
}

TEST_F(NothingLost, TimingThatFailsOrIsInterruptedCostsNoModelAndLeavesNothing) {
  create_directory(at("tmp"));
  // The command works until the model is on disk.
  for (const std::string mishap : {"exit 1", "kill -TERM $PPID; sleep 1; touch survived"}) {
    remove_all(at("out"));
    recipe(fmt::format(R"(timing: true
target: {{macs: 1, command: [sh, -c, "if [ -e out/pruned.caffemodel ]; then {}; fi; echo 1 ms", "{{model}}"]}})",
                       mishap));
    status_of("--recipe recipe.yaml --allow-command", "TMPDIR=tmp exec env");
    EXPECT_EQ(load("out/pruned").nodes.size(), net_.nodes.size());
    const auto report = nlohmann::json::parse(read_bytes(at("out/report.json")));
    EXPECT_EQ(report["check"]["passed"], true);
    EXPECT_EQ(report["warnings"].dump().find("timing it failed") != std::string::npos,
              mishap == "exit 1");
    EXPECT_TRUE(is_empty(at("tmp")));
  }
  usleep(1'200'000);
  EXPECT_FALSE(exists(at("survived")));
}

TEST_F(NothingLost, ABrokenImageIsSkippedAndNamedAndManyAreAnError) {
  const std::string image = read_bytes(Path(PRUNE_SOURCE_DIR) / "tests/data/images/RGB.bmp");
  for (int i = 0; i < 10; ++i) folder_.write(fmt::format("photos/café {}.bmp", i), image);
  folder_.write("photos/cut.bmp", image.substr(0, 60));
  for (const char* name : {".DS_Store", "Thumbs.db"})
    folder_.write(std::string("photos/") + name, "what a file manager leaves behind");
  TestOptions options;
  options.model = options.baseline = at("net.prototxt");
  options.data = at("photos");
  options.preprocess = folder_.write("steps.yaml", "resize: [8, 8]");
  const auto result = nlohmann::json::parse(test(options).json);
  EXPECT_EQ(result["images"], 10);
  EXPECT_THAT(result["warnings"].dump(),
              ::testing::AllOf(HasSubstr("cut.bmp"), HasSubstr("1 of 11 images")));
  for (const char* name : {"a.webp", "b.png"}) folder_.write(std::string("photos/") + name, "?");
  EXPECT_REFUSED(test(options), "3 of 13 images", "a.webp");
}

TEST_F(NothingLost, ABrokenFirstImageIsSkippedLikeAnyOther) {
  const std::string image = read_bytes(Path(PRUNE_SOURCE_DIR) / "tests/data/images/RGB.bmp");
  folder_.write("photos/0.bmp", image.substr(0, 60));
  for (const char* name : {"photos/1.bmp", "photos/2.bmp"}) folder_.write(name, image);
  const std::string layer = convolution_text("a", "data", 2);
  make_model("bare", R"(input: "data" input_shape { dim: [1, 3, 8, 8] })" + layer);
  TestOptions options;
  // It declares no input shape, so that is inferred from an image.
  options.model = options.baseline =
      folder_.write("bare.prototxt", R"(layer { name: "data" type: "Data" top: "data" })" + layer);
  options.data = at("photos");
  const auto result = nlohmann::json::parse(test(options).json);
  EXPECT_EQ(result["images"], 2);
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("0.bmp"));
}

TEST_F(NothingLost, FinetuningIntoACompressionsFolderKeepsItsPlan) {
  FinetuneOptions options;
  static_cast<CompressOptions&>(options) = recipe("finetune: {epochs: 0.2}");
  options.baseline = at("net.prototxt");
  const Path plan = folder_.write("out/plan.yaml", "the compression's");
  finetune(options);
  EXPECT_EQ(read_bytes(plan), "the compression's");
}

TEST_F(NothingLost, NoResultReplacesAFileThatIsOnlyNamedIndirectly) {
  recipe("target: {latency: 2, table: table.json}");
  folder_.write("table.json", "from another machine");
  write_npy(Tensor({3, 8, 8}), at("mean.npy"));
  folder_.write("steps.yaml", "mean_file: mean.npy");
  for (const char* arguments : {"--recipe recipe.yaml --json table.json",
                                "test --model net.prototxt --data images.npy --json net.caffemodel",
                                "test --model net.prototxt --data images.npy --preprocess "
                                "steps.yaml --save-outputs mean.npy"}) {
    EXPECT_EQ(status_of(arguments), 2);
    EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("would be overwritten")) << arguments;
  }
}

TEST_F(NothingLost, AResultGoesThroughALinkAndIntoANewFolder) {
  create_symlink(folder_.write("real.json", "old"), at("link.json"));
  ASSERT_EQ(
      status_of(
          "test --model net.prototxt --data images.npy --json link.json --save-outputs new/o.npy"),
      0);
  EXPECT_TRUE(is_symlink(at("link.json")));
  EXPECT_THAT(read_bytes(at("real.json")), HasSubstr("top1"));
  EXPECT_EQ(read_npy(at("new/o.npy")).dims(), (Dims{200, 6}));
}

}  // namespace
}  // namespace prune::testing
