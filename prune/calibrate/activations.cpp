#include "prune/calibrate/activations.h"

#include <algorithm>
#include <utility>

#include "runtime/graph/costs.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// The limits are for a processor's cache. A GPU is idle below several times as much.
int batch_within(int64_t elements, int64_t each, int64_t most, const Device& device) {
  const int64_t times = device.is_gpu() ? 4 : 1;
  return static_cast<int>(std::clamp<int64_t>(times * elements / each, 1, times * most));
}

/// Only what computes `outputs`, with the same ids. A program copies its graph, which in a deep
/// network takes longer than running a few of its layers.
Graph part_between(const std::vector<ValueId>& inputs, const std::vector<ValueId>& outputs,
                   const Graph& graph) {
  Graph part;
  part.values.resize(graph.values.size());
  for (const ValueId value : inputs) part.values[value] = graph.values[value];
  for (const int index : graph.schedule(inputs, outputs)) {
    for (const ValueId value : part.nodes.emplace_back(graph.nodes[index]).outputs)
      part.values[value] = graph.values[value];
  }
  return part;
}

}  // namespace

std::vector<ValueId> cut_before(const Graph& graph, int index) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId value : graph.outputs) needed[value] = true;
  for (size_t i = index; i < graph.nodes.size(); ++i) {
    for (const ValueId value : graph.nodes[i].inputs) needed[value] = true;
  }
  std::vector<ValueId> cut;
  for (const ValueId input : graph.fed_inputs()) {
    if (needed[input]) cut.push_back(input);
  }
  for (int i = 0; i < index; ++i) {
    const Node& node = graph.nodes[i];
    if (is_runnable(graph, node) && needed[node.output()]) cut.push_back(node.output());
  }
  return cut;
}

int calibration_batch(const Graph& graph, const Device& device) {
  constexpr int64_t kElements = 8 << 20;
  int64_t largest = 1;
  for (const Value& value : graph.values) largest = std::max(largest, value.shape.size());
  return batch_within(kElements, largest, 50, device);
}

int gradient_batch(const Graph& graph, const Device& device) {
  constexpr int64_t kElements = 16 << 20;
  int64_t all = 1;
  for (const Node& node : graph.nodes) all += graph.shape(node.output()).size();
  return batch_within(kElements, all, 25, device);
}

int64_t bytes_to_run(const Graph& graph, int batch) {
  int64_t largest = 1;
  for (const Value& value : graph.values) largest = std::max(largest, value.shape.size());
  // The weights, and a packed copy. A few values are alive at once, and the input is read ahead.
  return 4 * (2 * costs_of(graph).parameters + 8 * largest * batch);
}

int64_t bytes_to_train(const Graph& graph, int batch) {
  int64_t all = 0;
  for (const Node& node : graph.nodes) all += graph.shape(node.output()).size();
  // Every value has a gradient. A weight has one too, two moments, and its copy in a snapshot.
  return bytes_to_run(graph, batch) + 4 * (8 * costs_of(graph).parameters + 2 * all * batch);
}

int even_batch(int batch, int64_t images) {
  return images < 1 ? 1 : static_cast<int>((images - 1) / ((images - 1) / batch + 1) + 1);
}

Activations::Activations(Device& device, const ImageSource& source, std::vector<int> images,
                         int batch, int64_t cache_bytes)
    : device_(device),
      reader_(source, std::move(images), batch),
      batch_(reader_.batches() == 1 ? static_cast<int>(reader_.indices(0).size()) : batch),
      free_bytes_(cache_bytes),
      stored_(reader_.batches()) {}

void Activations::begin_pass(const Graph& graph, const std::vector<ValueId>& wanted,
                             std::vector<ValueId> cut) {
  end_pass();
  graph_ = &graph;
  outputs_ = cut_ = std::move(cut);
  for (const ValueId value : wanted) {
    if (!contains(outputs_, value)) outputs_.push_back(value);
  }
}

Program& Activations::program_from(const std::vector<ValueId>& inputs) {
  // Neighbouring batches nearly always share a cut, so one program at a time is enough.
  if (!program_ || inputs != program_inputs_) {
    program_.reset();
    program_ =
        device_.compile(part_between(inputs, outputs_, *graph_), {inputs, outputs_, {batch_}});
    program_inputs_ = inputs;
  }
  return *program_;
}

Program& Activations::run(int batch) {
  const Stored& stored = stored_[batch];
  Program& program = program_from(stored.cut.empty() ? graph_->fed_inputs() : stored.cut);
  if (stored.cut.empty()) feed(program, *graph_, reader_.read(batch));
  for (size_t i = 0; i < stored.cut.size(); ++i) program.restore(stored.cut[i], *stored.values[i]);
  program.run();
  if (!cut_.empty() && cut_ != stored.cut) store(program, batch);
  return program;
}

void Activations::store(Program& program, int batch) {
  Stored& stored = stored_[batch];
  const int64_t count = std::ssize(images(batch));
  int64_t bytes = 0;
  for (const ValueId value : cut_) bytes += count * graph_->shape(value).size() * 4;
  if (bytes - stored.bytes > free_bytes_) return;
  free_bytes_ -= bytes - stored.bytes;
  stored.bytes = bytes;
  stored.cut = cut_;
  stored.values.clear();
  for (const ValueId value : cut_)
    stored.values.push_back(program.keep(value, static_cast<int>(count)));
}

void Activations::forget() {
  for (Stored& stored : stored_) free_bytes_ += std::exchange(stored, {}).bytes;
}

}  // namespace prune
