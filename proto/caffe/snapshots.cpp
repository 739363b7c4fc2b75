#include "proto/caffe/snapshots.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "proto/caffe/layers.h"
#include "proto/caffe/messages.h"
#include "proto/caffe/reader.h"
#include "proto/caffe/writer.h"
#include "runtime/error.h"
#include "runtime/graph/parameters.h"

namespace prune::caffe {
namespace {

constexpr int kSnapshotFormatVersion = 1;
using State = schema::SolverState;
using Blobs = google::protobuf::RepeatedPtrField<schema::BlobProto>;
using Curve = google::protobuf::RepeatedPtrField<schema::PruneState::CurvePoint>;

void store(const std::vector<Tensor>& tensors, Blobs& blobs) {
  for (const Tensor& tensor : tensors) to_blob(tensor, *blobs.Add());
}

void store(const std::vector<CurvePoint>& points, Curve& curve) {
  for (const CurvePoint& point : points) {
    auto& stored = *curve.Add();
    stored.set_iteration(point.iteration);
    stored.set_loss(point.loss);
    if (point.top1) stored.set_top1(*point.top1);
  }
}

std::vector<Tensor> loaded(const Blobs& blobs) {
  std::vector<Tensor> tensors;
  for (const auto& blob : blobs) tensors.push_back(to_tensor(blob));
  return tensors;
}

std::vector<CurvePoint> loaded(const Curve& curve) {
  std::vector<CurvePoint> points;
  for (const auto& point : curve)
    points.push_back({point.iteration(), point.loss(),
                      point.has_top1() ? std::optional(point.top1()) : std::nullopt});
  return points;
}

State to_state(const Snapshot& snapshot) {
  State state;
  state.set_iter(snapshot.iteration);
  store(snapshot.history, *state.mutable_history());
  auto& own = *state.mutable_prune();
  own.set_format_version(kSnapshotFormatVersion);
  own.set_fingerprint(snapshot.fingerprint);
  own.set_images(snapshot.images);
  store(snapshot.log.best, *own.mutable_best());
  store(snapshot.log.training, *own.mutable_training());
  store(snapshot.log.testing, *own.mutable_testing());
  return state;
}

void write_state(const State& state, const Path& file) {
  if (state.ByteSizeLong() > std::numeric_limits<int>::max())
    throw std::runtime_error(file.string() + ": the snapshot is over protobuf's limit of 2 GiB");
  const std::string bytes = state.SerializeAsString();
  State seal;  // Concatenated messages merge.
  seal.mutable_prune()->set_checksum(checksum_of(bytes));
  FileWriter writer(file);
  writer.write(bytes);
  writer.write(seal.SerializeAsString());
  writer.commit();
}

State read_state(const Path& file) {
  State state;
  read_binary_message(file, "solver state", state);
  if (state.prune().format_version() > kSnapshotFormatVersion)
    refuse("{}: this file is from a newer version of prune", file.string());
  if (!state.has_iter() || state.iter() < 0) refuse("{}: it is not a solver state", file.string());
  if (state.prune().has_checksum() || state.prune().has_images()) {
    const std::string checksum = state.prune().checksum();
    state.mutable_prune()->clear_checksum();
    if (checksum != checksum_of(state.SerializeAsString()))
      refuse("{}: the snapshot is damaged", file.string());
  }
  return state;
}

Snapshot snapshot_in(const State& state, const Path& file) {
  const auto& own = state.prune();
  return naming(file.string(), [&]() -> Snapshot {
    return {state.iter(),
            own.fingerprint(),
            loaded(own.parameters()),
            loaded(state.history()),
            {loaded(own.training()), loaded(own.testing()), loaded(own.best())},
            own.images()};
  });
}

/// Between our layout and Caffe's. A history has every parameter once, for each of its moments.
void transpose_history(const Graph& graph, std::vector<Tensor>& history) {
  std::vector<bool> flips;
  std::set<std::string> shared;
  for (const Node& node : graph.nodes) {
    for (const Parameter& parameter : node.parameters) {
      if (parameter.shared_as.empty() || shared.insert(parameter.shared_as).second)
        flips.push_back(&parameter == node.parameters.data() && is_transposed(node));
    }
  }
  for (size_t i = 0; i < history.size() && !flips.empty(); ++i) {
    if (flips[i % flips.size()] && history[i].dims().size() == 2)
      history[i] = transposed(history[i]);
  }
}

/// The first release's snapshots hold every weight in our layout.
Graph with_nothing_transposed(Graph graph) {
  for (Node& node : graph.nodes) {
    if (!is_transposed(node)) continue;
    auto layer = from_source<Layer>(node.source);
    layer.mutable_inner_product_param()->clear_transpose();
    node.source = layer.SerializePartialAsString();
  }
  return graph;
}

[[noreturn]] void refuse_foreign(const Path& file) {
  refuse(
      "{}: this snapshot is from a run with another model, other data or other settings; leave out "
      "--resume to start afresh",
      file.string());
}

}  // namespace

Path SolverSnapshots::weights_file(int iteration) const {
  return fmt::format("{}_iter_{}.caffemodel", prefix_.string(), iteration);
}

std::string SolverSnapshots::save(const Snapshot& snapshot) {
  Path weights = weights_file(snapshot.iteration);
  std::error_code ignored;
  while (std::any_of(inputs_.begin(), inputs_.end(),
                     [&](const Path& input) { return equivalent(input, weights, ignored); }))
    weights.replace_filename(weights.stem().string() + "_again.caffemodel");
  const Path file = Path(weights).replace_extension(".solverstate");
  // The state goes first and comes last, so that it is never beside another run's weights.
  remove(file);
  write_weights(with_parameters(graph_, snapshot.parameters), weights);
  Snapshot as_caffe = snapshot;
  transpose_history(graph_, as_caffe.history);
  State state = to_state(as_caffe);
  state.mutable_prune()->set_weights_checksum(checksum_of(MappedFile(weights).bytes()));
  state.set_learned_net(weights.string());
  state.set_current_step(schedule_.steps_taken(snapshot.iteration));
  write_state(state, file);
  return file.string();
}

Snapshot SolverSnapshots::read(const Path& file) const {
  const State state = read_state(file);
  const auto& own = state.prune();
  Path weights = file.parent_path() / Path(state.learned_net()).filename();
  if (!is_there(weights)) weights = state.learned_net();
  if (own.has_weights_checksum() &&
      own.weights_checksum() != checksum_of(MappedFile(weights).bytes()))
    refuse("{}: it is damaged, or not the file that {} was saved with", weights.string(),
           file.string());
  Graph graph =
      state.has_prune() && !own.has_weights_checksum() ? with_nothing_transposed(graph_) : graph_;
  read_weights(weights, graph);
  Snapshot snapshot = snapshot_in(state, file);
  snapshot.parameters = parameters_of(graph);
  transpose_history(graph, snapshot.history);
  return snapshot;
}

std::optional<std::pair<Snapshot, std::string>> SolverSnapshots::latest(uint64_t fingerprint,
                                                                        Warnings& warnings) {
  const std::string lead = prefix_.filename().string() + "_iter_";
  std::vector<std::pair<int, Path>> states;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(absolute(prefix_).parent_path(), ignored)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() != ".solverstate" || !stem.starts_with(lead)) continue;
    states.emplace_back(0, entry.path());
    std::from_chars(stem.data() + lead.size(), stem.data() + stem.size(), states.back().first);
  }
  std::sort(states.rbegin(), states.rend());
  std::string damage;
  for (const auto& [iteration, file] : states) {
    try {
      if (read_state(file).prune().fingerprint() == fingerprint)
        return std::pair{read(file), file.string()};
    } catch (const InputError& error) {
      warnings.push_back("passing over a snapshot: " + (damage = error.what()));
    }
  }
  if (!damage.empty()) refuse("{}", damage);
  if (!states.empty()) refuse_foreign(states.front().second);
  return std::nullopt;
}

std::string RollingSnapshot::save(const Snapshot& snapshot) {
  State state = to_state(snapshot);
  store(snapshot.parameters, *state.mutable_prune()->mutable_parameters());
  write_state(state, file_);
  return file_.string();
}

uint64_t RollingSnapshot::fingerprint() const {
  return is_there(file_) ? snapshot_in(read_state(file_), file_).fingerprint : 0;
}

std::optional<std::pair<Snapshot, std::string>> RollingSnapshot::latest(uint64_t fingerprint,
                                                                        Warnings&) {
  if (!is_there(file_)) return std::nullopt;
  Snapshot snapshot = snapshot_in(read_state(file_), file_);
  if (snapshot.fingerprint != fingerprint) refuse_foreign(file_);
  return std::pair{std::move(snapshot), file_.string()};
}

}  // namespace prune::caffe
