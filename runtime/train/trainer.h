#pragma once

#include <future>

#include "runtime/team.h"
#include "runtime/train/schedule.h"
#include "runtime/train/snapshot.h"

namespace prune {

/// One member's share of a batch.
struct Batch {
  std::vector<float> images;
  /// For each image, labels and their weights. One that mixes two images has two.
  std::vector<std::vector<std::pair<int, float>>> labels;
  std::vector<int> all_labels{};  ///< Of the whole batch.

  int size() const { return static_cast<int>(labels.size()); }
};

/// What is to be learnt.
class Task {
 public:
  virtual ~Task() = default;
  /// The values that the loss reads.
  virtual std::vector<ValueId> outputs() const = 0;
  /// `count` images from place `first` of the batch with this number. It depends on nothing else,
  /// and is called from another thread.
  virtual Batch batch(int64_t number, int first, int count) const = 0;
  /// Returns these images' part of the batch's loss, and writes its gradients to the program.
  virtual double loss(Program& program, const Batch& batch) = 0;
};

struct TrainingSettings {
  UpdateRule rule;
  Schedule schedule;
  int batch = 1;             ///< For the whole team.
  int batches_a_step = 1;    ///< Caffe's iter_size.
  double clip = -1;          ///< The largest norm of the gradient; negative for none.
  bool as_deployed = false;  ///< No dropout, and BatchNorm keeps its statistics.
  uint64_t seed = 0;
};

class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Gradient descent, a step at a time. The team shares out each batch, so that its size changes
/// nothing but the rounding, and BatchNorm's statistics.
class Trainer {
 public:
  Trainer(Device& device, Team& team, Graph graph, Task& task, TrainingSettings settings);

  /// Returns the loss before the step. Throws Diverged, naming the iteration and the layer.
  double step();
  int iteration() const { return iteration_; }
  const TrainingSettings& settings() const { return settings_; }
  double seconds_waited() const { return seconds_waited_; }

  /// With the parameters as they are now.
  Graph graph() const;
  Snapshot snapshot() const;
  /// Every member takes the leader's.
  void restore(Snapshot snapshot);

 private:
  Batch take_batch(int64_t number);
  std::string layer_at_fault(const Batch& batch) const;
  ProgramSpec spec_for(std::vector<ValueId> outputs) const;

  Device& device_;
  Team& team_;
  Graph graph_;
  Task& task_;
  TrainingSettings settings_;
  std::pair<int, int> share_;
  std::unique_ptr<Program> program_;
  std::unique_ptr<Optimiser> optimiser_;
  int iteration_ = 0;
  double first_loss_ = 0;
  double seconds_waited_ = 0;
  int64_t ahead_number_ = -1;
  std::future<Batch> ahead_;
};

}  // namespace prune
