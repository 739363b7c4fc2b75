#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "proto/data/arrays.h"
#include "runtime/graph/parameters.h"
#include "tests/prune/workbench.h"
#include "tests/support/graphs.h"
#include "tests/support/reference.h"

namespace prune::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kTrainingNet = R"(
layer { name: "d" type: "Data" top: "data" top: "label" include { phase: TRAIN } data_param { source: "images.npy" batch_size: 8 } transform_param { crop_size: 7 mirror: true } }
layer { name: "d" type: "Data" top: "data" top: "label" include { phase: TEST } data_param { source: "images.npy" batch_size: 50 } transform_param { crop_size: 7 } }
layer { name: "c" type: "Convolution" bottom: "data" top: "c" convolution_param { num_output: 8 kernel_size: 3 weight_filler { type: "msra" } } }
NORMALISE
layer { name: "r" type: "ReLU" bottom: "c" top: "c" }
layer { name: "drop" type: "Dropout" bottom: "c" top: "c" dropout_param { dropout_ratio: 0.1 } }
layer { name: "last" type: "InnerProduct" bottom: "c" top: "last" inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "last" bottom: "label" top: "loss" })";

class Finetune : public Workbench {
 protected:
  /// An image's class is its brightest channel.
  Finetune() {
    Tensor images = read_npy(at("images.npy"));
    std::vector<float> labels(200);
    for (int i = 0; i < 200; ++i) {
      labels[i] = static_cast<float>(i % 3);
      for (float& value : images.mutable_values().subspan((3 * i + i % 3) * 64, 64)) value += 1;
    }
    write_npy(images, at("images.npy"));
    write_npy(Tensor({200}, labels), at("labels.npy"));
  }

  FinetuneOptions solver(
      const std::string& lines,
      const std::string& normalise =
          R"(layer { name: "n" type: "BatchNorm" bottom: "c" top: "c" })") const {
    std::string net = kTrainingNet;
    folder_.write("train.prototxt", net.replace(net.find("NORMALISE"), 9, normalise));
    FinetuneOptions options;
    options.solver =
        folder_.write("solver.prototxt",
                      "net: 'train.prototxt' lr_policy: 'poly' power: 1 momentum: 0.9\n" + lines);
    options.out = at("out");
    return options;
  }

  /// Starts the program, and signals it once `file` exists.
  int interrupt(const std::string& arguments, const std::string& file, int signal) const {
    const std::string command = fmt::format("cd '{}' && exec '{}' {} >stdout 2>stderr",
                                            folder_.path().string(), PRUNE_PROGRAM, arguments);
    const pid_t child = fork();
    if (child == 0) _exit(execl("/bin/sh", "sh", "-c", command.c_str(), nullptr));
    int status = 0;
    while (!exists(at(file)) && waitpid(child, &status, WNOHANG) == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    kill(child, signal);
    waitpid(child, &status, 0);
    return status;
  }

  double distance(const std::string& one, const std::string& other) const {
    const Graph a = load(one);
    const Graph b = load(other);
    const std::vector<float> image = random_values(a.shape(0).size());
    return relative_error(reference_forward(a, image, 1)[a.scores()],
                          reference_forward(b, image, 1)[b.scores()]);
  }

  static std::string ranks(int count) {
    return fmt::format(
        "timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none -n {}", count);
  }
  static bool has_mpi() {
    return exists(Path(PRUNE_PROGRAM).parent_path() / "../lib/prune/libprune_mpi.so");
  }
};

TEST_F(Finetune, EachSolverLearnsFromScratch) {
  for (const char* type : {"SGD", "Nesterov", "Adam"}) {
    const auto report = nlohmann::json::parse(
        finetune(solver(fmt::format(
                     "type: '{}' base_lr: 0.01 max_iter: 60 test_iter: 4 test_interval: 30", type)))
            .json)["finetune"];
    EXPECT_EQ(report["testing"].size(), 3);
    EXPECT_LT(number(report["testing"][0]["top1"]), 70);
    EXPECT_GT(number(report["testing"][2]["top1"]), 95) << type;
  }
  EXPECT_TRUE(exists(at("solver_iter_60.solverstate")));
  EXPECT_THAT(read_bytes(at("out/report.html")), HasSubstr("<polyline"));
}

/// scripts/fixtures/make_training_fixture.py made the answers.
TEST_F(Finetune, TakesTheStepsThatStockCaffeTakes) {
  const Path data = Path(PRUNE_SOURCE_DIR) / "tests/data/training";
  for (const std::string type : {"SGD", "Nesterov", "Adam"}) {
    FinetuneOptions options;
    options.solver = folder_.write("s.prototxt", read_bytes(data / "solver.prototxt") +
                                                     fmt::format("type: '{}' net: '{}'", type,
                                                                 (data / "net.prototxt").string()));
    options.weights = data / "start.caffemodel";
    options.out = at("out");
    finetune(options);
    std::vector<float> weights;
    for (const Tensor& tensor : parameters_of(load("out/finetuned")))
      weights.insert(weights.end(), tensor.values().begin(), tensor.values().end());
    const Tensor expected = read_npy(data / (type + ".npy"));
    ASSERT_EQ(weights.size(), expected.size());
    for (size_t i = 0; i < weights.size(); ++i)
      ASSERT_NEAR(weights[i], expected.data()[i], 1e-4 * (1 + std::abs(weights[i])))
          << type << " " << i;
  }
}

TEST_F(Finetune, WhatIsNotHonouredIsRefused) {
  const std::string usual = "base_lr: 0.01 max_iter: 2 ";
  EXPECT_REFUSED(finetune(solver(usual + "type: 'AdaGrad'")), "solver.prototxt", "AdaGrad");
  EXPECT_REFUSED(finetune(solver(usual + "snapshot_format: HDF5")), "HDF5");
  EXPECT_REFUSED(finetune(solver(usual + "warmup_iter: 3")), "warmup_iter");
  EXPECT_REFUSED(finetune(solver(usual + "test_iter: 1")), "test_interval");
  EXPECT_REFUSED(
      finetune(solver(
          usual, R"(layer { name: "e" type: "EuclideanLoss" bottom: "c" bottom: "c" top: "e" })")),
      "layer 'e'", "EuclideanLoss");
  EXPECT_REFUSED(
      finetune(solver(
          usual, R"(layer { name: "p" type: "ReLU" bottom: "c" top: "c" propagate_down: false })")),
      "layer 'p'", "propagate_down");
  write_npy(Tensor({200}, 3.0F), at("labels.npy"));
  EXPECT_REFUSED(finetune(solver(usual)), "label 3", "3 classes");
  remove(at("images.npy"));
  EXPECT_REFUSED(finetune(solver(usual)), "images.npy", "does not exist");
  EXPECT_FALSE(exists(at("out")));
}

TEST_F(Finetune, DivergenceNamesTheIterationTheLayerAndTheSnapshot) {
  EXPECT_THAT([&] { finetune(solver("base_lr: 1e6 max_iter: 50 snapshot: 1", "")); },
              ::testing::ThrowsMessage<std::runtime_error>(::testing::ContainsRegex(
                  "diverged at iteration [0-9]+.*layer '.*solver_iter_[0-9]+.solverstate")));
}

TEST_F(Finetune, ResumesAfterAKillOrAStopToTheSameWeights) {
  solver("type: 'Adam' base_lr: 0.001 max_iter: 1500 snapshot: 100");
  const std::string arguments = "finetune -solver solver.prototxt --resume";
  ASSERT_EQ(status_of(arguments + " --out whole"), 0);
  for (const int signal : {SIGKILL, SIGTERM}) {
    ASSERT_EQ(std::system(fmt::format("rm '{}'/solver_iter_*", folder_.path().string()).c_str()),
              0);
    EXPECT_NE(interrupt(arguments, "solver_iter_100.solverstate", signal), 0);
    EXPECT_EQ(read_bytes(at("stderr")).find("with a snapshot in") != std::string::npos,
              signal == SIGTERM);
    ASSERT_EQ(status_of(arguments), 0);
    EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("Resuming at iteration"));
    EXPECT_TRUE(read_bytes(at("out/finetuned.caffemodel")) ==
                read_bytes(at("whole/finetuned.caffemodel")));
  }
  ASSERT_EQ(
      status_of(
          "finetune -solver solver.prototxt -snapshot solver_iter_1400.solverstate --out named"),
      0);
  EXPECT_EQ(distance("named/finetuned", "whole/finetuned"), 0);
  EXPECT_EQ(status_of(arguments + " --seed 9"), 2);
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("other settings"));
}

TEST_F(Finetune, DistillationNeedsNoLabelsAndNeverMakesThingsWorse) {
  remove(at("labels.npy"));
  const std::string lines =
      "layers: {a: {keep: 4}, b: {spatial: 4}}\nfinetune: {epochs: 20, augment: false, rate: ";
  const auto report = run(lines + "0.01}");
  EXPECT_LT(report["compressed"]["kl"].get<double>(),
            0.9 * report["before_finetuning"]["kl"].get<double>());
  const auto reckless = run(lines + "0.6}");
  EXPECT_LE(number(reckless["compressed"]["kl"]), number(reckless["before_finetuning"]["kl"]));
  EXPECT_FALSE(exists(at("out/finetune.snapshot")));
}

TEST_F(Finetune, TwoRanksGiveWhatOneGives) {
  if (!has_mpi()) GTEST_SKIP() << "built without MPI";
  recipe("target: {macs: 2}\nround_to: 2\nfinetune: {epochs: 1}");
  solver("base_lr: 0.01 max_iter: 20", "");
  for (const auto& [arguments, stem] :
       {std::pair<std::string, std::string>{"--recipe recipe.yaml", "/pruned"},
        {"finetune --solver solver.prototxt", "/finetuned"}}) {
    ASSERT_EQ(status_beyond_verdict(arguments + " --out one", "one"), 0);
    ASSERT_EQ(status_beyond_verdict(arguments + " --out two", "two", ranks(2)), 0)
        << read_bytes(at("stderr"));
    const std::string output = read_bytes(at("stdout"));
    EXPECT_EQ(output.find("Wrote"), output.rfind("Wrote"));
    EXPECT_EQ(read_bytes(at("one" + stem + ".prototxt")),
              read_bytes(at("two" + stem + ".prototxt")));
    EXPECT_LT(distance("one" + stem, "two" + stem), 1e-3);
  }
}

TEST_F(Finetune, ARankThatFailsEndsTheJobWithAMessage) {
  if (!has_mpi()) GTEST_SKIP() << "built without MPI";
  solver("base_lr: 0.01 max_iter: 20");
  const int status = status_of(
      "finetune --solver solver.prototxt --data missing.npy",
      ranks(1) + fmt::format(" '{}' finetune --solver solver.prototxt : -n 1", PRUNE_PROGRAM));
  EXPECT_NE(status, 0);
  EXPECT_NE(status, 124) << "it hung";
  EXPECT_THAT(read_bytes(at("stderr")), HasSubstr("missing.npy"));
}

TEST_F(Finetune, LabelsFromAnotherLayerAndAnOverflowInTheLastStepAreErrors) {
  EXPECT_REFUSED(finetune(solver("base_lr: 0.01 max_iter: 1",
                                 R"(layer { name: "other" type: "Data" top: "truth" }
      layer { name: "aux" type: "SoftmaxWithLoss" bottom: "c" bottom: "truth" top: "aux" })")),
                 "layer 'aux'", "second top");
  EXPECT_THROW(finetune(solver("base_lr: 3e38 weight_decay: 1e9 max_iter: 1")), std::runtime_error);
  EXPECT_FALSE(exists(at("out/finetuned.caffemodel")));
}

TEST_F(Finetune, ATwinTakesTheWeightsThatItSharesAndKeepsUpWithThem) {
  const auto twin = [](const char* name, const char* bottom, const char* top) {
    return fmt::format(
        R"(layer {{ name: "{}" type: "Convolution" bottom: "{}" top: "{}" param {{ name: "w" }}
        convolution_param {{ num_output: 3 kernel_size: 1 bias_term: false }} }})",
        name, bottom, top);
  };
  const std::string used =
      twin("used", "data", "u") +
      R"(layer { name: "fc" type: "InnerProduct" bottom: "u" top: "fc" inner_product_param { num_output: 3 } })";
  const Graph start = make_model("start", kInput + used);
  FinetuneOptions options = solver("base_lr: 1e-4 max_iter: 1");
  folder_.write(
      "train.prototxt",
      R"(layer { name: "d" type: "Data" top: "data" top: "label" data_param { source: "images.npy" batch_size: 8 } })" +
          twin("idle", "data", "i") + used +
          R"(layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" })");
  options.weights = at("start.caffemodel");
  finetune(options);
  const Graph end = load("out/finetuned");
  const double moved =
      relative_error(end.nodes[1].weight().values(), start.nodes[0].weight().values());
  EXPECT_GT(moved, 0);
  EXPECT_LT(moved, 0.01);
  EXPECT_EQ(relative_error(end.nodes[0].weight().values(), end.nodes[1].weight().values()), 0);
}

TEST_F(Finetune, ADeployFileIsFedByItsBaselinesDataLayer) {
  finetune(solver("base_lr: 0.01 max_iter: 1"));
  FinetuneOptions options;
  options.recipe = folder_.write("distil.yaml", "finetune: {epochs: 0.2}");
  options.model = at("out/finetuned.prototxt");
  options.baseline = at("train.prototxt");
  options.baseline_weights = at("out/finetuned.caffemodel");
  options.data = at("images.npy");  // Only the data layer's crop makes them fit.
  options.out = at("again");
  EXPECT_TRUE(nlohmann::json::parse(finetune(options).json)["compressed"]["kl"].is_number());
}

}  // namespace
}  // namespace prune::testing
