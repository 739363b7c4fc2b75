// Ordinary mistakes and accidents, which must end in the right result or in a word to the user.

#include <unistd.h>

#include <cstring>

#include "proto/data/arrays.h"
#include "prune/inputs/doubts.h"
#include "tests/prune/workbench.h"

namespace prune::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Mishaps : public Workbench {
 protected:
  std::string errors() const { return read_bytes(at("stderr")); }

  /// A black BMP.
  static std::string photograph(int width, int height) {
    std::string file = "BM" + std::string(52 + size_t{3} * width * height, '\0');
    for (const auto& [place, number] :
         {std::pair{10, 54}, {14, 40}, {18, width}, {22, height}, {26, 1 | 24 << 16}})
      std::memcpy(&file[place], &number, 4);
    return file;
  }
};

TEST_F(Mishaps, BlankImagesStillGiveAModelThatMeetsItsTarget) {
  write_npy(Tensor({30, 3, 8, 8}), at("images.npy"));
  EXPECT_EQ(run("target: 3\nround_to: 4")["summary"]["target"], "met");
}

TEST_F(Mishaps, StrictFailsOnDamageAndStillWritesEverything) {
  recipe("layers: {a: {keep: 1}, b: {keep: 1}}");
  EXPECT_EQ(status_of("--recipe recipe.yaml --strict --json copy.json"), 3);
  EXPECT_THAT(read_bytes(at("stdout")), ::testing::StartsWith("Do not use this model"));
  EXPECT_THAT(read_bytes(at("stdout")), HasSubstr("\nThe model is badly damaged."));
  const auto report = nlohmann::json::parse(read_bytes(at("copy.json")));
  EXPECT_THAT(report["warnings"].dump(), HasSubstr("badly damaged"));
  EXPECT_EQ(report["compressed"]["file_bytes"], file_size(at("out/pruned.caffemodel")));
  EXPECT_EQ(report["original"]["file_bytes"], file_size(at("net.caffemodel")));
  EXPECT_EQ(status_of("--recipe recipe.yaml"), 0);
  EXPECT_EQ(status_of("--recipe recipe.yaml --set layers= --strict"), 0);
}

TEST_F(Mishaps, APlanMovesWithItsProject) {
  run("layers: {a: {keep: 6}}");
  const TemporaryFolder elsewhere;
  rename(folder_.path(), elsewhere.path() / "moved");
  CompressOptions options;
  options.recipe = elsewhere.path() / "moved/out/plan.yaml";
  options.out = elsewhere.path() / "again";
  compress(options);
  EXPECT_TRUE(read_bytes(options.out / "pruned.caffemodel") ==
              read_bytes(elsewhere.path() / "moved/out/pruned.caffemodel"));
}

TEST_F(Mishaps, NoOutputReplacesAnInputOrAnotherOutput) {
  write_npy(Tensor({200}), at("labels.npy"));
  folder_.write("photos/a.bmp", photograph(8, 8));
  recipe("");
  for (const char* arguments :
       {"test --model net.prototxt --data images.npy --save-outputs labels.npy",
        "test --model net.prototxt --data photos --json photos/a.bmp",
        "time --model net.prototxt --csv one --json ./one",
        "--recipe recipe.yaml --json out/../out/plan.yaml"}) {
    EXPECT_EQ(status_of(arguments), 2) << arguments;
    EXPECT_THAT(errors(), HasSubstr("choose another place"));
  }
}

TEST_F(Mishaps, AnotherRunsModelIsNamedAndKept) {
  folder_.write("out/pruned.onnx", "old");
  folder_.write("out/notes.txt", "mine");
  EXPECT_THAT(run("")["warnings"].dump(), HasSubstr("also holds pruned.onnx from"));
  EXPECT_EQ(read_bytes(at("out/pruned.onnx")), "old");
}

TEST_F(Mishaps, JsonIsWrittenThoughNobodyReadsTheOutput) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  EXPECT_NE(std::system(fmt::format("'{}' info --model '{}' --json '{}' >/dev/fd/{}", PRUNE_PROGRAM,
                                    at("net.prototxt").string(), at("info.json").string(), ends[1])
                            .c_str()),
            0);
  close(ends[1]);
  EXPECT_TRUE(exists(at("info.json")));
}

TEST_F(Mishaps, EveryCommandRefusesWhatTheMemoryCannotHold) {
  folder_.write("photos/a.bmp", photograph(2000, 1500));
  folder_.write("steps.yaml", "resize: [8, 8]");
  const std::string photos = "test --model net.prototxt --data photos --preprocess steps.yaml";
  EXPECT_EQ(status_of(photos + " --memory 300MB"), 0) << errors();
  for (const std::string& arguments : std::vector<std::string>{
           photos, "test --model net.prototxt --data images.npy --batch 60000",
           "time --model net.prototxt --batch 60000", "profile --model net.prototxt --batch 60000",
           "explain --model net.prototxt --baseline net.prototxt"}) {
    EXPECT_EQ(status_of(arguments + " --memory 150MB"), 2) << arguments;
    EXPECT_THAT(errors(), HasSubstr("needs about"));
  }
}

TEST_F(Mishaps, TooLittleAddressSpaceIsAMessage) {
  recipe("target: 2\nround_to: 1");
  for (int mebibytes = 150; mebibytes < 700; mebibytes += 90) {
    const int status = status_of(
        "--recipe recipe.yaml --dry-run",
        fmt::format("ulimit -v {} && ulimit -t 20 && OMP_NUM_THREADS=1", mebibytes << 10));
    EXPECT_TRUE(status == 0 || (status == 1 && errors().find("prune: ") != std::string::npos))
        << mebibytes << ": " << errors();
  }
}

TEST_F(Mishaps, TasksThatMpiDoesNotJoinAreRefusedAndABatchScriptRunsAlone) {
  EXPECT_EQ(status_of("info --model net.prototxt", "SLURM_NTASKS=2"), 0);
  EXPECT_EQ(status_of("info --model net.prototxt", "SLURM_STEP_NUM_TASKS=2"), 2);
  EXPECT_THAT(errors(), HasSubstr("--mpi=pmix"));
}

TEST_F(Mishaps, TwoRanksThatKnowOnlyPmixOrSlurmAreOneTeam) {
  for (const char* slurm : {"", "SLURM_STEP_NUM_TASKS=2"}) {
    ASSERT_EQ(
        status_of(
            "info --model net.prototxt --json -",
            fmt::format(
                "mpirun --allow-run-as-root --oversubscribe -n 2 env -u OMPI_COMM_WORLD_SIZE {}",
                slurm)),
        0)
        << errors();
    EXPECT_TRUE(nlohmann::json::accept(read_bytes(at("stdout")))) << "each printed its own";
  }
}

TEST(Doubts, NameFoldersThatWouldShiftTheLabels) {
  EXPECT_THAT(doubts_of_labels({"cat", "dog"}, "val", 2), IsEmpty());
  EXPECT_THAT(doubts_of_labels({"n01", "n02", "n10"}, "val", 3), IsEmpty());
  EXPECT_THAT(doubts_of_labels({"cat", "dog"}, "val", 3),
              ElementsAre(HasSubstr("2 class folders and the model has 3")));
  EXPECT_THAT(doubts_of_labels({"c1", "c10", "c2"}, "val", 3),
              ElementsAre(HasSubstr("'c2' has the label 2")));
}

TEST(Doubts, NamePreprocessingThatSuitsOtherPixels) {
  const Model model({{.input_shape = {3, 1, 1}}, Format::onnx});
  const Image photo{{3, 1, 1}, {9, 200, 30}};
  const Image floats{{3, 1, 1}, {0.1F, 0.9F, 0}, Image::Order::as_needed};
  const auto doubts = [&](const Preprocess& steps, const Image& image) {
    return doubts_of_pixels(steps, image, model);
  };
  EXPECT_THAT(doubts({.color = Color::rgb, .mean = {0}, .std = {255}}, photo), IsEmpty());
  EXPECT_THAT(doubts({.mean = {0.5}, .std = {0.2F}}, floats), IsEmpty());
  EXPECT_THAT(doubts({}, photo), ElementsAre(HasSubstr("gets BGR")));
  EXPECT_THAT(doubts({.color = Color::rgb, .mean = {0.5}, .std = {0.2F}}, photo),
              ElementsAre(HasSubstr("by 255")));
  EXPECT_THAT(doubts({.mean = {128}}, floats), ElementsAre(HasSubstr("reaches only 0.9")));
  EXPECT_THAT(doubts({.color = Color::bgr}, floats), ElementsAre(HasSubstr("uint8")));
}

}  // namespace
}  // namespace prune::testing
