#include "prune/compress/job.h"

#include <cmath>

#include "prune/calibrate/activations.h"
#include "prune/context/numbers.h"
#include "prune/evaluate/answers.h"
#include "prune/evaluate/confidence.h"
#include "prune/evaluate/evaluate.h"
#include "prune/evaluate/precision.h"
#include "prune/inputs/images.h"
#include "prune/inputs/outputs.h"
#include "prune/inputs/recognition.h"
#include "prune/labels/metadata.h"
#include "prune/measure/request.h"
#include "prune/recipe/checked.h"
#include "prune/surgery/resize.h"
#include "runtime/error.h"
#include "runtime/memory.h"

namespace prune {
namespace {

/// An image in which a detector finds nothing cannot show which layers its detections need. So
/// where objects are rare, only one such image is kept for every three others.
void prefer_images_with_objects(std::vector<int>& images, const Job& job, Context& context) {
  constexpr int64_t kFewestWithObjects = 16;
  const Stage stage(context.log, "Detect", 1);
  const std::vector<Reading> found =
      readings_of(job.original.graph, &Traits::is_sparse, *job.images, images, *context.device);
  const auto is_empty = [](const Reading& reading) { return confident(reading.objects).empty(); };
  const int64_t with_objects = std::ssize(found) - std::ranges::count_if(found, is_empty);
  if (with_objects < kFewestWithObjects) {
    return context.log.warn(
        fmt::format("the original detects something in only {} of the {} calibration images, so "
                    "the new model may miss objects; give more images that have them",
                    with_objects, images.size()));
  }
  // The empty ones stay evenly spread, so that the held-out images have their share.
  std::vector<int> kept;
  int64_t credit = 3;
  for (size_t i = 0; i < images.size(); ++i) {
    const int64_t change = is_empty(found[i]) ? -3 : 1;
    if (credit + change < 0) continue;
    credit += change;
    kept.push_back(images[i]);
  }
  if (kept.size() * 4 > images.size() * 3) return;
  context.log.note(fmt::format("{} images in which the original detects nothing are left out.",
                               images.size() - kept.size()));
  images = std::move(kept);
}

/// Returns the checksums of the images that it is fitted to.
std::set<std::string> add_calibration(Job& job, bool augments, Context& context) {
  // Without validation images, a bound is judged on those that calibration leaves.
  constexpr int kMostReserved = 400;
  const int reserved =
      job.recipe.bound && !job.recipe.source.has_validation_data() && !context.metric
          ? std::min(job.images->size() / 5, kMostReserved)
          : 0;
  const int count = std::min(job.recipe.images, job.images->size() - reserved);
  job.memory = estimate_memory(
      job.recipe, job.original.graph, job.dials, int64_t{count} * (augments ? kMostVariants : 1),
      !job.outlines.choices.empty() || job.target().counts_time(), *context.device);
  const auto require_room = [&] {
    if (job.memory.most() > context.memory)
      refuse("this run needs about {} of memory, and --memory allows {}",
             bytes_text(job.memory.most()), bytes_text(context.memory));
  };
  require_room();
  Drawn drawn = draw_images(*job.images, count, context);
  drop_wild_images(drawn, *job.images, context.log);
  job.memory.survey += job.images->working_bytes();
  job.memory.rebuild += job.images->working_bytes();
  require_room();
  const int64_t cache = std::min(
      context.memory_was_set ? context.memory : default_cache_bytes(job.original.graph, count),
      context.device->memory_bytes() / 4);
  job.survey_cache = std::min(cache, context.memory - job.memory.survey);
  job.rebuild_cache = std::min(cache, context.memory - job.memory.rebuild);
  context.log.note(fmt::format(
      "Calibrating on {} images. Needs about {}, and may cache activations up to {} in all.",
      with_commas(count), bytes_text(job.memory.most()),
      bytes_text(std::min(context.memory, job.memory.most() + cache))));
  job.images_fingerprint = drawn.fingerprint;
  const Answers answers = answers_of(job.original.graph);
  if (answers.any(&Traits::is_sparse)) prefer_images_with_objects(drawn.indices, job, context);
  job.calibration.emplace(context, *job.images, std::move(drawn.indices), job.recipe.positions,
                          !augments                        ? Augmentation::none
                          : answers.any(&Traits::is_local) ? Augmentation::mosaics
                                                           : Augmentation::crops);
  std::set<std::string> fitted;
  for (const int image : job.calibration->fitted) fitted.insert(drawn.checksums.at(image));
  return fitted;
}

/// Images that the weights were fitted to flatter them. A stray duplicate does not.
void draw_test_images(TestSet& test, const char* role, const std::set<std::string>& fitted,
                      Context& context) {
  Drawn drawn = draw_images(*test.source, test.source->size(), context);
  const int64_t seen = std::ranges::count_if(
      drawn.indices, [&](int image) { return fitted.contains(drawn.checksums.at(image)); });
  test.images = std::move(drawn.indices);
  if (100 * seen <= std::ssize(test.images)) return;
  test.origin = TestSet::Origin::partly_fitted;
  context.log.warn(
      fmt::format("the model is fitted to {} of the {} {} images, so it will do worse on others",
                  seen, test.images.size(), role));
}

void settle_execution(Job& job, Context& context) {
  Execution& execution = job.execution;
  if (job.target().batch > 0) execution.batch = job.target().batch;
  if (const OrtProvider provider = job.provider(); provider.is_gpu()) {
    if (job.model.format() != Format::onnx)
      refuse("{}: target.provider needs an ONNX model: 'prune convert' makes one", job.recipe.name);
    if (provider.halves && provider.kind != Provider::tensorrt)
      refuse(
          "{}: the provider 'cuda' computes in the model's own type, so give it a float16 model in "
          "place of 'precision: fp16'",
          job.recipe.name);
    naming(job.recipe.name, [&] { gpu_behind(provider); });
  } else if (job.recipe.precision == GpuPrecision::fp16) {
    if (!context.planned_device().is_gpu() && job.target().table.empty())
      refuse("{}: 'precision: fp16' is for GPUs: add --device cuda or --gpu-profile",
             job.recipe.name);
    execution.use_halves();
  }
  if (context.predictor) job.placement.emplace(job.original, *context.predictor, execution);
  const bool is_for_a_gpu = context.predictor || execution.halves;
  if (is_for_a_gpu && !context.device->is_gpu())
    execution = deployed_execution(*context.device, execution.batch);
}

/// Wrong preprocessing shows on a few images, before any time is spent.
void glance_at(const Graph& graph, const TestSet& test, bool is_trained, Context& context) {
  std::vector<int> few = test.images;
  few.resize(std::min<size_t>(few.size(), 100));
  const Quality quality =
      evaluate({&graph}, *test.source, few, calibration_batch(graph, *context.device), context)
          .front();
  if (is_trained) warn_if_near_chance(quality, context.log);
}

}  // namespace

Job job_of(const Model& given, const std::optional<Model>& given_baseline,
           const JobImages& all_images, const Recipe& recipe, Execution execution,
           Context& context) {
  const Images& images = all_images.data;
  const std::optional<Images>& test_images = all_images.test;
  if (given->graph.is_quantised() && (!given_baseline || recipe.finetune))
    refuse("{}: it is already quantised: give the float model that it was made from",
           given->name());
  Recipe whole = checked(recipe);
  const bool only_finetunes = given_baseline.has_value();
  const Model baseline =
      recognised(given_baseline.value_or(given), images, test_images,
                 only_finetunes ? feeder_of(given, *given_baseline) : given, context);
  const Model model = only_finetunes ? with_meanings_of(baseline->graph, given) : baseline;
  Job job{std::move(whole),
          model,
          baseline,
          original_of(baseline->graph, only_finetunes || recipe.fold),
          std::move(execution),
          file_bytes_of(baseline)};
  // Their loader does not go by the metadata of a model that takes any size.
  if (recipe.input == Input::automatic)
    job.recipe.input =
        task_of(model->graph).empty() || model->graph.has_open_size ? Input::keep : Input::shrink;
  ModelSource& source = job.recipe.source = model->source;
  source.data = images->path;
  source.test_data = test_images ? (*test_images)->path : Path();
  source.data_by_input = input_data_of(images);
  source.test_data_by_input = test_images ? input_data_of(*test_images) : std::vector<InputData>();
  source.validation_data = all_images.validation ? (*all_images.validation)->path : Path();
  source.validation_data_by_input =
      all_images.validation ? input_data_of(*all_images.validation) : std::vector<InputData>();
  source.preprocess = images->preprocess;
  source.labels = test_images.value_or(images)->labels;
  settle_execution(job, context);
  context.seed = recipe.seed;
  if (!only_finetunes) {
    job.dials = dials_of(job.recipe, job.original);
    const Graph& graph = job.original.graph;
    graph.schedule(graph.fed_inputs(), answers_of(graph).values);
    if (job.placement) job.placement->remove_unsuited(job.dials, context.log);
  }
  context.log.warn_all(doubts_of_outputs(job.original.graph));

  const Model& feeder = feeder_of(model, baseline);
  job.images = as_inputs(images, feeder, context);
  if (test_images) job.test.source = as_inputs(*test_images, feeder, context);
  job.has_photographs =
      feeder->graph.fed == 1 && recipe.augment.value_or(are_photographs(images, feeder));
  std::set<std::string> fitted;
  if (!only_finetunes) {
    job.outlines = outlines_of(Rules(job.recipe, job.original), *job.images, context.log);
    fitted = add_calibration(job, job.has_photographs, context);
  }
  if (recipe.finetune) {
    job.finetuning.emplace(*job.images, *recipe.finetune,
                           job.calibration ? job.calibration->fitted : std::vector<int>(), context);
    for (const int image : job.finetuning->training)
      fitted.insert(job.finetuning->checksums.at(image));
  }
  if (all_images.validation) {
    TestSet& validation = job.validation.emplace();
    validation.source = as_inputs(*all_images.validation, feeder, context);
    draw_test_images(validation, "validation", fitted, context);
    naming("the validation images", [&] {
      require_known_labels(job.original.graph, *validation.source, validation.images);
    });
  }
  TestSet& test = job.test;
  if (test_images) {
    draw_test_images(test, "test", fitted, context);
    naming(source.test_data.empty() ? "the test images" : source.test_data.string(),
           [&] { require_known_labels(job.original.graph, *test.source, test.images); });
  } else if (job.finetuning) {
    test = {TestSet::Origin::finetuning, job.images, job.finetuning->held_out};
  } else if (!job.calibration) {
    test = {TestSet::Origin::partly_fitted, job.images,
            draw_images(*job.images, job.recipe.images, context).indices};
  } else {
    test = {TestSet::Origin::calibration, job.images, job.calibration->held_out};
  }
  const Graph& graph = job.original.graph;
  context.require_memory(kProgramBytes + test.source->working_bytes() +
                         2 * bytes_to_run(graph, calibration_batch(graph, *context.device)));
  if (recipe.finetune)
    context.require_memory(kProgramBytes + job.images->working_bytes() +
                           2 * bytes_to_run(graph, recipe.finetune->batch) +
                           bytes_to_train(model->graph, recipe.finetune->batch));
  glance_at(job.original.graph, test, !model->has_random_weights(), context);
  job.original_metric = metric_of(job.original.given, job, context);
  return job;
}

Calibration Job::fitting(Effort effort) const {
  constexpr int64_t kMostImagesBeforeHead = 2000;
  Calibration chosen =
      effort == Effort::quick ? calibration->in_haste(original.graph) : *calibration;
  if (effort != Effort::thorough && !original.graph.has_first_defaults)
    chosen.most_images_before_head = kMostImagesBeforeHead;
  return chosen;
}

std::optional<double> metric_of(const Graph& graph, const Job& job, const Context& context) {
  if (!context.metric) return std::nullopt;
  // A metric is written for the original's input, so a model of a smaller one shrinks that itself.
  const Graph& original = job.original.graph;
  const bool has_anchors = answers_of(original).any(&Traits::has_anchors);
  const double value =
      context.metric(with_graph(job.model, has_anchors ? graph : in_place_of(original, graph)));
  if (!std::isfinite(value)) refuse("the metric must give a finite number, not {}", value);
  return value;
}

std::vector<Quality> qualities_of(const std::vector<const Graph*>& networks, const Job& job,
                                  const TestSet& test, Context& context) {
  const Graph& original = job.original.graph;
  std::vector<Network> all{&original};
  all.insert(all.end(), networks.begin(), networks.end());
  return evaluate(all, *test.source, test.images, calibration_batch(original, *context.device),
                  context);
}

}  // namespace prune
