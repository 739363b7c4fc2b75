#include "prune/commands/solver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "proto/caffe/snapshots.h"
#include "proto/text.h"
#include "prune/calibrate/activations.h"
#include "prune/commands/invocation.h"
#include "prune/context/fingerprint.h"
#include "prune/finetune/classification.h"
#include "prune/inputs/images.h"
#include "prune/inputs/saving.h"
#include "prune/report/training.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"
#include "runtime/memory.h"

namespace prune {
namespace {

/// One phase's network with its images. The task refers to the rest, so it must not move.
struct Phase {
  Phase(const caffe::PhaseNet& net, caffe::Phase phase, const Path& data,
        const FinetuneOptions& options, Invocation& call) {
    model.source = with_flags({net.file}, options);
    model.source.data = data;
    model.graph = net.graph;
    model.data_layer = caffe::find_data_layer(model.graph, phase);
    if (!model.data_layer)
      refuse("{}: it has no Data or ImageData layer for {}", net.file.string(),
             phase == caffe::Phase::train ? "training" : "testing");
    if (options.batch > 0 && phase == caffe::Phase::train) model.data_layer->batch = options.batch;
    if (model.data_layer->batch < 1 || model.data_layer->batch > kMaxBatch)
      refuse("{}: layer '{}' needs a batch_size from 1 to {}", net.file.string(),
             model.data_layer->name, kMaxBatch);
    settle_shapes(model);
    for (const Node& node : model.graph.nodes) require_runnable(model.graph, node);
    const Model feeder(model);
    images = as_inputs(call.open(model.source, Invocation::Purpose::calibrating, feeder), feeder,
                       call.context);
    // A solver's batches are Caffe's, so no image may be skipped.
    Random hash(0);
    std::vector<float> values(images->shape().size());
    for (int index = 0; index < std::min(kImagesChecked, images->size()); ++index) {
      images->load(index, values);
      hash =
          hash.fork(checksum_of({reinterpret_cast<const char*>(values.data()), 4 * values.size()}));
    }
    for (int index = 0; index < images->size(); ++index) hash = hash.fork(images->label(index));
    fingerprint = hash.next();
    task.emplace(model.graph, net.losses, *images, *model.data_layer, phase == caffe::Phase::train,
                 call.context.seed);
  }

  static constexpr int kImagesChecked = 256;
  Model::Contents model;
  std::shared_ptr<const ImageSource> images;
  uint64_t fingerprint = 0;  ///< Of the images that were checked, and of every label.
  std::optional<Classification> task;
};

void give_weights(Graph& graph, const std::vector<Path>& files, Context& context) {
  for (const Path& file : files) caffe::read_weights(file, graph, caffe::Missing::allowed);
  share_values(graph);
  std::vector<std::string> fresh;
  bool any_read = false;
  for (const Node& node : graph.nodes) {
    if (node.parameters.empty()) continue;
    any_read = any_read || node.weight().has_values();
    if (!node.weight().has_values()) fresh.push_back(node.name);
  }
  if (!files.empty() && !any_read)
    refuse("{}: it has weights for none of the network's layers", files.front().string());
  if (files.empty())
    context.log.note("No --weights were given, so every layer starts from its filler.");
  if (!files.empty() && !fresh.empty())
    context.log.warn(
        fmt::format("these layers are not in the weights, and start from their fillers: {}",
                    fmt::join(fresh, ", ")));
  caffe::fill_parameters(graph, context.seed);
}

/// The test net's layers take the weights of their namesakes.
Graph sharing_weights(Graph graph, const Graph& trained) {
  for (Node& node : graph.nodes) {
    if (node.parameters.empty()) continue;
    const int twin = trained.find(node.name);
    if (twin < 0 || trained.nodes[twin].parameters.size() != node.parameters.size())
      refuse("the test net's layer '{}' has no like in the training net", node.name);
    node.parameters = trained.nodes[twin].parameters;
  }
  infer_shapes(graph);
  return graph;
}

}  // namespace

Result finetune_by_solver(const FinetuneOptions& options) {
  if (!options.model.empty() || !options.baseline.empty() || !options.set.empty() ||
      options.dry_run)
    refuse(
        "--model, --baseline, --set and --dry-run go with --recipe; a solver names its own "
        "network");
  Warnings warnings;
  caffe::Solver solver = caffe::read_solver(options.solver, warnings);
  Options with_device = options;
  if (options.device.empty() && solver.gpu)
    with_device.device = *solver.gpu == 0 ? "cuda" : fmt::format("cuda:{}", *solver.gpu);
  std::optional<Invocation> opened;
  try {
    opened.emplace(with_device);
  } catch (const InputError& error) {
    refuse("{}{}", error.what(),
           with_device.device == options.device
               ? ""
               : "; the solver asks for a GPU, which --device cpu overrides");
  }
  Invocation& call = *opened;
  Context& context = call.context;
  context.log.warn_all(warnings);
  solver.settings.seed = context.seed = options.seed.value_or(solver.seed.value_or(0));
  if (!options.weights.empty())
    solver.weights =
        options.weights == kRandomWeights ? std::vector<Path>() : std::vector{options.weights};

  Phase training(solver.training, caffe::Phase::train, options.data, options, call);
  std::optional<Phase> testing;
  if (solver.testing)
    testing.emplace(*solver.testing, caffe::Phase::test, options.test_data, options, call);
  Graph& graph = training.model.graph;
  give_weights(graph, solver.weights, context);
  const auto deployed = [&](const Graph& trained) {
    return testing ? sharing_weights(testing->model.graph, trained) : trained;
  };
  deployed(graph);
  solver.settings.batch = training.model.data_layer->batch;

  context.require_memory(kProgramBytes + training.images->working_bytes() +
                         bytes_to_train(graph, solver.settings.batch));
  call.reads(solver.weights);
  call.reads({options.solver, solver.training.file, testing ? solver.testing->file : Path(),
              options.snapshot});
  const std::vector<std::string> names =
      model_files(Format::caffe, "finetuned", {"report.json", "report.html"});
  const auto folder = call.result_folder(options.out, names, subject_of(graph));
  caffe::SolverSnapshots store(solver.snapshot_prefix, graph, solver.settings.schedule,
                               solver.weights);
  require_writable(store.weights_file(solver.settings.schedule.iterations), call.inputs());

  TrainingRoutine routine{
      .fingerprint =
          fingerprint_of(fmt::format("{}{}{} {} {}", read_text(options.solver), *graph.source,
                                     training.images->size(), solver.settings.batch, context.seed),
                         graph),
      .images = training.fingerprint,
      .resume = options.resume,
      .test_interval = solver.test_interval,
      .test_first = solver.test_first,
      .display = solver.display,
      .averaged_losses = solver.averaged_losses,
      .snapshot_interval = solver.snapshot_interval,
      .snapshot_at_end = solver.snapshot_at_end};
  if (!options.snapshot.empty()) {
    routine.resume = true;
    context.once(
        [&] { routine.start.emplace(store.read(options.snapshot), options.snapshot.string()); });
  }
  if (testing) {
    routine.test = [&](const Graph& trained, int iteration) {
      // Each test goes on through the data from where the last one ended.
      const int64_t earlier = iteration / solver.test_interval - (solver.test_first ? 0 : 1);
      CurvePoint point = testing->task->test(*context.device, deployed(trained),
                                             earlier * solver.test_batches, solver.test_batches);
      point.iteration = iteration;
      context.log.note(fmt::format("Iteration {}, Testing net (#0)", iteration));
      context.log.note(fmt::format("    Test net output #0: accuracy = {:g}", *point.top1 / 100));
      context.log.note(fmt::format("    Test net output #1: loss = {:g}", point.loss));
      return point;
    };
  }
  Trainer trainer(*context.device, *context.team, graph, *training.task, solver.settings);
  const Trained trained = run_training(trainer, std::move(routine), store, context);
  return call.finish([&] {
    folder->stage({Model({{}, Format::caffe, deployed(trained.graph)}), "finetuned"});
    return folder->commit(
        [&] {
          return solver_documents(trained, "Finetuning by " + options.solver.filename().string(),
                                  context);
        },
        "the model and report.html");
  });
}

}  // namespace prune
