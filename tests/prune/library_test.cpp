#include <csignal>

#include "proto/data/arrays.h"
#include "prune/compress.h"
#include "tests/prune/workbench.h"

namespace prune::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

class Library : public Workbench {
 protected:
  Library() {
    recipe_.target = {Target::Kind::macs, 2};
    recipe_.round_to = 1;
    recipe_.positions = 16;
    recipe_.timing = false;
  }

  Images from_callback() const {
    return Images::from_callback(200, kShape, [this](int index, float* values) {
      std::copy_n(pixels_.data() + index * kShape.size(), kShape.size(), values);
    });
  }

  std::string weights(const Settings& settings = {}) const {
    return compress(model_, from_callback(), recipe_, settings).model.to_caffemodel();
  }

  /// Cancels a run when it says that this stage has gone on.
  static Listener cancelling_in(const std::string& stage, double share = 0) {
    return
        [=](const Progress& progress) { return progress.stage != stage || progress.share < share; };
  }

  static Listener noting_stages_in(std::vector<std::string>& stages) {
    return [&](const Progress& progress) {
      if (progress.kind == Progress::Kind::finished) stages.push_back(progress.stage);
      return true;
    };
  }

  static constexpr Shape kShape{3, 8, 8};
  Tensor pixels_ = read_npy(at("images.npy"));
  Model model_ =
      Model::from_caffe(read_bytes(at("net.prototxt")), read_bytes(at("net.caffemodel")));
  Recipe recipe_;
};

TEST_F(Library, GivesTheCommandsModelFromFilesMemoryOrACallback) {
  const auto report = run("target: {macs: 2}\nround_to: 1");
  const std::string commands = read_bytes(at("out/pruned.caffemodel"));
  EXPECT_TRUE(weights() == commands);
  const Outcome outcome =
      compress(Model::load(at("net.prototxt")), Images::open(at("images.npy")), recipe_);
  EXPECT_TRUE(outcome.model.to_caffemodel() == commands);
  EXPECT_EQ(outcome.model.to_prototxt(), read_bytes(at("out/pruned.prototxt")));
  EXPECT_EQ(outcome.quality.kl, number(report["compressed"]["kl"]));
  EXPECT_FALSE(outcome.timing);
  const Images in_memory =
      Images::from_memory({pixels_.values().begin(), pixels_.values().end()}, kShape);
  EXPECT_TRUE(compress(model_, in_memory, outcome.plan).model.to_caffemodel() == commands);
}

TEST_F(Library, ItsModelCanBeSavedInEitherFormatAndCompressedAgain) {
  const Model smaller = compress(model_, from_callback(), recipe_).model;
  smaller.save(at("saved/small.prototxt"));
  smaller.save(at("saved/small.onnx"));
  EXPECT_TRUE(Model::load(at("saved/small.prototxt")).to_caffemodel() == smaller.to_caffemodel());
  recipe_.target = {Target::Kind::macs, 1.2};
  for (const Model& model : {smaller, Model::from_onnx(read_bytes(at("saved/small.onnx")))})
    EXPECT_LT(compress(model, from_callback(), recipe_).model.to_onnx().size(),
              model.to_onnx().size());
  EXPECT_REFUSED(smaller.save(at("small.bin")), "small.bin", ".onnx");
}

TEST_F(Library, MeasuresOnTestImagesAndTheirLabels) {
  recipe_.timing = true;
  Settings settings;
  settings.test_images =
      Images::from_memory(std::vector<float>(6 * kShape.size()), kShape, {0, 1, 2, 3, 4, 5});
  const Outcome outcome = compress(model_, from_callback(), recipe_, settings);
  EXPECT_EQ(outcome.quality.labelled, 6);
  EXPECT_NEAR(outcome.original_quality.top1.value_or(0), 100.0 / 6, 1e-9);
  EXPECT_GT(outcome.timing.value_or(Timing{}).ms, 0);
}

TEST_F(Library, PrintsNothingWritesNothingAndLeavesSignalsAlone) {
  recipe_.target = {Target::Kind::latency, 1};
  recipe_.methods = {false, false, true};
  recipe_.finetune = {.epochs = 1};
  const Path before = std::filesystem::current_path();
  create_directory(at("empty"));
  current_path(at("empty"));
  const auto handler = [] {
    struct sigaction action{};
    sigaction(SIGINT, nullptr, &action);
    return action.sa_handler;
  };
  Settings settings;
  settings.progress = [&, usual = handler()](const Progress&) { return handler() == usual; };
  ::testing::internal::CaptureStdout();
  ::testing::internal::CaptureStderr();
  EXPECT_NO_THROW(weights(settings));
  EXPECT_EQ(::testing::internal::GetCapturedStderr() + ::testing::internal::GetCapturedStdout(),
            "");
  current_path(before);
  EXPECT_TRUE(is_empty(at("empty")));
  EXPECT_FALSE(exists(at("cache")));
}

TEST_F(Library, CanBeCancelledInAnyStageAndThenRunAgain) {
  recipe_.finetune = {.epochs = 1};
  std::vector<std::string> stages;
  const std::string whole = weights({.progress = noting_stages_in(stages)});
  EXPECT_THAT(stages,
              ::testing::IsSupersetOf({"Survey", "Select", "Probe", "Rebuild", "Finetune"}));
  for (const std::string& stage : std::set(stages.begin(), stages.end()))
    EXPECT_THROW(weights({.progress = cancelling_in(stage, 0.5)}), Cancelled) << stage;
  EXPECT_TRUE(weights() == whole);
}

TEST_F(Library, PassesOnACallbacksOwnExceptionAndThenRunsAgain) {
  const std::string whole = weights();
  int calls = 0;
  const Images failing = Images::from_callback(200, kShape, [&](int, float*) {
    if (++calls > 300) throw std::domain_error("the camera is gone");
  });
  EXPECT_THROW(compress(model_, failing, recipe_), std::domain_error);
  const Listener throwing = [](const Progress& progress) {
    return progress.stage == "Select" && progress.share > 0 ? throw std::domain_error("enough")
                                                            : true;
  };
  EXPECT_THROW(weights({.progress = throwing}), std::domain_error);
  EXPECT_TRUE(weights() == whole);
}

TEST_F(Library, ResumesOnlyOnTheSameImages) {
  const std::string whole = weights();
  Settings settings{
      .checkpoints = at("kept"), .resume = true, .progress = cancelling_in("Rebuild", 0.7)};
  EXPECT_THROW(weights(settings), Cancelled);
  std::vector<std::string> stages;
  settings.progress = noting_stages_in(stages);
  EXPECT_TRUE(weights(settings) == whole);
  EXPECT_THAT(stages, Not(Contains("Survey")));
  pixels_.mutable_values()[5] += 1;
  EXPECT_THAT(compress(model_, from_callback(), recipe_, settings).warnings,
              Contains(HasSubstr("images have changed")));
  EXPECT_THAT(stages, Contains("Survey"));
}

TEST_F(Library, RefusesWhatAFileCouldNotHaveSaid) {
  const auto changed = [&](const std::function<void(Recipe&)>& change) {
    Recipe recipe = recipe_;
    change(recipe);
    compress(model_, from_callback(), recipe);
  };
  EXPECT_REFUSED(changed([](Recipe& r) { r.round_to = 0; }), "round_to");
  EXPECT_REFUSED(changed([](Recipe& r) { r.target = {Target::Kind::macs, NAN}; }), "the target");
  EXPECT_REFUSED(changed([](Recipe& r) { r.layers = {{"a", false, -1}}; }), "size");
  EXPECT_REFUSED(changed([](Recipe& r) { r.layers = {{"aa", true}}; }), "did you mean 'a'");
  EXPECT_REFUSED(changed([](Recipe& r) { r.finetune = {.batch = 0}; }), "finetune.batch");
  EXPECT_REFUSED(changed([](Recipe& r) { r.source.input_shape = {3, 9, 9}; }), "3x9x9", "3x8x8");
  EXPECT_REFUSED(compress(model_, Images(), recipe_), "no data layer");
  EXPECT_REFUSED(Images::from_memory(std::vector<float>(200), kShape), "200 values", "3x8x8");
  EXPECT_REFUSED(Images::from_memory(std::vector<float>(192), kShape, {1, 2}), "2 labels for 1");
  EXPECT_REFUSED(
      compress(model_, Images::from_memory(std::vector<float>(192 * 9, NAN), kShape), recipe_),
      "image", "not finite");
  EXPECT_REFUSED(Model::from_onnx("no model"), "the model");
  EXPECT_REFUSED(Model::from_caffe(model_.to_prototxt(), "", {3, -8, 8}), "3x-8x8");
}

}  // namespace
}  // namespace prune::testing
