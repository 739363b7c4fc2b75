#include "proto/caffe/snapshots.h"

#include <algorithm>
#include <charconv>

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
  store(snapshot.log.best, *own.mutable_best());
  store(snapshot.log.training, *own.mutable_training());
  store(snapshot.log.testing, *own.mutable_testing());
  return state;
}

void write_state(const State& state, const Path& file) {
  if (state.ByteSizeLong() > std::numeric_limits<int>::max())
    throw std::runtime_error(file.string() + ": the snapshot is over protobuf's limit of 2 GiB");
  write_file(file, state.SerializeAsString());
}

std::pair<Snapshot, Path> read_state(const Path& file) {
  State state;
  read_binary_message(file, "solver state", state);
  const auto& own = state.prune();
  return naming(file.string(), [&]() -> std::pair<Snapshot, Path> {
    if (own.format_version() > kSnapshotFormatVersion)
      refuse("this file is from a newer version of prune");
    if (!state.has_iter() || state.iter() < 0) refuse("it is not a solver state");
    return {{state.iter(),
             own.fingerprint(),
             loaded(own.parameters()),
             loaded(state.history()),
             {loaded(own.training()), loaded(own.testing()), loaded(own.best())}},
            state.learned_net()};
  });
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
  State state = to_state(snapshot);
  state.set_learned_net(weights.string());
  state.set_current_step(schedule_.steps_taken(snapshot.iteration));
  write_state(state, file);
  return file.string();
}

Snapshot SolverSnapshots::read(const Path& state) const {
  auto [snapshot, weights] = read_state(state);
  const Path beside = state.parent_path() / weights.filename();
  Graph graph = graph_;
  read_weights(is_there(beside) ? beside : weights, graph);
  snapshot.parameters = parameters_of(graph);
  return std::move(snapshot);
}

std::optional<std::pair<Snapshot, std::string>> SolverSnapshots::latest(uint64_t fingerprint) {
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
  for (const auto& [iteration, file] : states) {
    if (read_state(file).first.fingerprint == fingerprint)
      return std::pair{read(file), file.string()};
  }
  if (!states.empty()) refuse_foreign(states.front().second);
  return std::nullopt;
}

std::string RollingSnapshot::save(const Snapshot& snapshot) {
  State state = to_state(snapshot);
  store(snapshot.parameters, *state.mutable_prune()->mutable_parameters());
  write_state(state, file_);
  return file_.string();
}

std::optional<std::pair<Snapshot, std::string>> RollingSnapshot::latest(uint64_t fingerprint) {
  if (!is_there(file_)) return std::nullopt;
  Snapshot snapshot = read_state(file_).first;
  if (snapshot.fingerprint != fingerprint) refuse_foreign(file_);
  return std::pair{std::move(snapshot), file_.string()};
}

}  // namespace prune::caffe
