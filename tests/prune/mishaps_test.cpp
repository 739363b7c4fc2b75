// Ordinary mistakes and accidents, which must end in the right result or in a word to the user.

#include <unistd.h>

#include <cstring>

#include "proto/data/arrays.h"
#include "tests/prune/workbench.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;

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

TEST_F(Mishaps, DamageFailsTheRunWhichStillWritesEverything) {
  recipe("layers: {a: {keep: 1}, b: {keep: 1}}");
  EXPECT_EQ(status_of("--recipe recipe.yaml --json copy.json"), 3);
  EXPECT_THAT(read_bytes(at("stdout")), ::testing::StartsWith("Do not use this model"));
  EXPECT_THAT(read_bytes(at("stdout")), HasSubstr("\nThe model is badly damaged."));
  const auto report = nlohmann::json::parse(read_bytes(at("copy.json")));
  EXPECT_THAT(report["warnings"].dump(), HasSubstr("badly damaged"));
  EXPECT_EQ(report["compressed"]["file_bytes"], file_size(at("out/pruned.caffemodel")));
  EXPECT_EQ(report["original"]["file_bytes"], file_size(at("net.caffemodel")));
  EXPECT_EQ(status_of("--recipe recipe.yaml --strict"), 3);
  EXPECT_EQ(status_of("--recipe recipe.yaml --set layers= --strict"), 0);
}

TEST_F(Mishaps, TestImagesThatWereFittedToAreCalledThat) {
  const auto report = run("test_data: images.npy");
  EXPECT_THAT(report["warnings"].dump(), HasSubstr("fitted to 180 of the 200 test images"));
  EXPECT_THAT(report["summary"]["next"].dump(), HasSubstr("more images"));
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

}  // namespace
}  // namespace prune::testing
