#include "runtime/train/trainer.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"
#include "runtime/graph/parameters.h"
#include "runtime/random.h"
#include "runtime/threads.h"
#include "runtime/timing/stopwatch.h"

namespace prune {

Trainer::Trainer(Device& device, Team& team, Graph graph, Task& task, TrainingSettings settings)
    : device_(device),
      team_(team),
      graph_(std::move(graph)),
      task_(task),
      settings_(std::move(settings)),
      share_(team.share(settings_.batch)) {
  if (settings_.batch < team.size())
    refuse("a batch of {} cannot be shared among {} ranks", settings_.batch, team.size());
  ProgramSpec spec = spec_for(task.outputs());
  spec.gradients = {spec.outputs, {}, true};
  program_ = device.compile(graph_, spec);
  optimiser_ = program_->make_optimiser(settings_.rule);
}

ProgramSpec Trainer::spec_for(std::vector<ValueId> outputs) const {
  return {graph_.fed_inputs(), std::move(outputs), {share_.second}, {}, !settings_.as_deployed};
}

Batch Trainer::take_batch(int64_t number) {
  const auto load = [this](int64_t wanted) {
    return task_.batch(wanted, share_.first, share_.second);
  };
  const Stopwatch waiting;
  Batch batch = std::exchange(ahead_number_, -1) == number ? ahead_.get() : load(number);
  seconds_waited_ += waiting.seconds();
  ahead_number_ = number + 1;
  ahead_ = in_background([load, number] { return load(number + 1); });
  return batch;
}

double Trainer::step() {
  const int parts = settings_.batches_a_step;
  double loss = 0;
  Batch batch;
  for (int part = 0; part < parts; ++part) {
    const int64_t number = int64_t{iteration_} * parts + part;
    batch = take_batch(number);
    program_->set_dropout_key(
        {Random(settings_.seed).fork("dropout").fork(number).next(), share_.first});
    feed(*program_, graph_, batch.images);
    program_->run();
    loss += task_.loss(*program_, batch) / parts;
    program_->backward();
    optimiser_->accumulate();
  }
  if (team_.size() > 1) {
    std::vector<float> sums = optimiser_->sums();
    team_.sum(sums);
    optimiser_->set_sums(sums);
    team_.sum(std::span(&loss, 1));
  }
  if (first_loss_ == 0) first_loss_ = loss;
  // A loss this large means that the true class has a probability below the smallest float.
  constexpr double kHopelessLoss = 87;
  const double norm = optimiser_->norm();
  if (!std::isfinite(loss + norm) || loss > std::max(kHopelessLoss, 20 * first_loss_)) {
    throw Diverged(fmt::format("training diverged at iteration {}, with a loss of {:g}: {}",
                               iteration_, loss, layer_at_fault(batch)));
  }
  const double clipping = settings_.clip >= 0 && norm > settings_.clip ? settings_.clip / norm : 1;
  optimiser_->update(static_cast<float>(settings_.schedule.rate(iteration_)),
                     static_cast<float>(clipping / parts), iteration_ + 1);
  ++iteration_;
  return loss;
}

std::string Trainer::layer_at_fault(const Batch& batch) const {
  const std::vector<int> order = graph_.schedule(graph_.fed_inputs(), task_.outputs());
  std::vector<ValueId> outputs;
  outputs.reserve(order.size());
  for (const int index : order) outputs.push_back(graph_.nodes[index].output());
  const auto program = device_.compile(graph(), spec_for(outputs));
  feed(*program, graph_, batch.images);
  program->run();
  std::pair<float, std::string> largest;
  for (const int index : order) {
    const Node& node = graph_.nodes[index];
    std::vector<float> values(share_.second * graph_.shape(node.output()).size());
    program->read(node.output(), values);
    if (!all_finite(values)) return fmt::format("layer '{}' is the first to overflow", node.name);
    for (const float value : values) {
      if (std::abs(value) > largest.first) largest = {std::abs(value), node.name};
    }
  }
  return fmt::format("layer '{}' has the largest values, up to {:g}", largest.second,
                     largest.first);
}

Graph Trainer::graph() const { return with_parameters(graph_, optimiser_->parameters()); }

Snapshot Trainer::snapshot() const {
  return {iteration_, 0, optimiser_->parameters(), optimiser_->history()};
}

void Trainer::restore(Snapshot snapshot) {
  if (team_.leads()) optimiser_->restore(snapshot.parameters, snapshot.history);
  if (!snapshot.log.training.empty()) first_loss_ = snapshot.log.training.front().loss;
  if (team_.size() > 1) {
    if (!team_.leads()) snapshot = this->snapshot();
    team_.broadcast_bytes(std::as_writable_bytes(std::span(&snapshot.iteration, 1)), 0);
    team_.broadcast_bytes(std::as_writable_bytes(std::span(&first_loss_, 1)), 0);
    for (auto* tensors : {&snapshot.parameters, &snapshot.history}) {
      for (Tensor& tensor : *tensors)
        team_.broadcast_bytes(std::as_writable_bytes(tensor.mutable_values()), 0);
    }
    optimiser_->restore(snapshot.parameters, snapshot.history);
  }
  iteration_ = snapshot.iteration;
}

}  // namespace prune
