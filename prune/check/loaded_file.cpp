#include "prune/check/loaded_file.h"

#include <algorithm>

#include "prune/calibrate/activations.h"
#include "prune/inputs/recognition.h"
#include "runtime/error.h"
#include "runtime/graph/shapes.h"

namespace prune {
namespace {

/// For each element of a tensor, its place among the numbers of a batch of this shape.
std::vector<int64_t> places_in_batch(const Form& form, const Shape& shape) {
  const std::array<int64_t, 5> steps{shape.area(), shape.w, 1, shape.size(), 0};
  std::vector<int64_t> places{0};
  for (const auto& [axis, extent, stride] : form.flat()) {
    std::vector<int64_t> finer;
    finer.reserve(places.size() * extent);
    for (const int64_t place : places) {
      for (int64_t i = 0; i < extent; ++i) finer.push_back(place + i * stride * steps[axis]);
    }
    places = std::move(finer);
  }
  return places;
}

/// Zeros for the images, and ones for any other input, such as a scale or a size.
std::vector<Tensor> plain_inputs(const std::vector<Dims>& all, const onnx::Ports& ports) {
  std::vector<Tensor> inputs;
  for (const Dims& dims : all) {
    const bool is_fed = std::ranges::count(ports.fed, inputs.size(), &onnx::Holder::port) > 0;
    inputs.emplace_back(dims, is_fed ? 0.0F : 1.0F);
  }
  return inputs;
}

/// Runs a file's session on images as we hold them.
class SessionRunner {
 public:
  SessionRunner(onnx::Session session, const Graph& graph, const onnx::Ports& ports,
                std::vector<Tensor> inputs, Device& device)
      : session_(std::move(session)),
        graph_(graph),
        ports_(ports),
        inputs_(std::move(inputs)),
        batch_(ports.fed[0].form.images()) {
    std::vector<ValueId> known = graph.fed_inputs();
    for (const auto* holders : {&ports.fed, &ports.given}) {
      for (const onnx::Holder& holder : *holders)
        places_[holder.value] = places_in_batch(holder.form, graph.shape(holder.value));
    }
    for (const onnx::Holder& holder : ports.given) known.push_back(holder.value);
    std::ranges::copy_if(answers_of(graph).values, std::back_inserter(rest_),
                         [&](ValueId value) { return !contains(known, value); });
    if (rest_.empty()) return;
    for (const int index : graph.schedule(known, rest_)) {
      for (const ValueId value : graph.nodes[index].inputs) {
        if (contains(known, value) && !contains(read_by_rest_, value))
          read_by_rest_.push_back(value);
      }
    }
    program_ = device.compile(graph, {read_by_rest_, rest_, {static_cast<int>(batch_)}});
  }

  void run(std::span<const float> images) {
    const int64_t size = graph_.fed_shape().size();
    numbers_.clear();
    for (; !images.empty();
         images = images.subspan(std::min<size_t>(batch_ * size, images.size()))) {
      std::map<ValueId, std::vector<float>> own =
          run_batch(images.first(std::min<size_t>(batch_ * size, images.size())));
      for (const auto& [value, numbers] : own)
        std::ranges::copy(numbers, std::back_inserter(numbers_[value]));
    }
  }

  void read(ValueId value, std::span<float> numbers) const {
    std::copy_n(numbers_.at(value).begin(), numbers.size(), numbers.begin());
  }

 private:
  /// A batch that is short is filled with zeros.
  std::map<ValueId, std::vector<float>> run_batch(std::span<const float> images) {
    std::map<ValueId, std::vector<float>> numbers;
    const int64_t whole = graph_.fed_shape().size();
    int64_t first = 0;
    for (const onnx::Holder& input : ports_.fed) {
      const int64_t size = graph_.shape(input.value).size();
      std::vector<float>& own = numbers[input.value] = std::vector<float>(batch_ * size);
      for (int64_t image = 0; image * whole < std::ssize(images); ++image)
        std::copy_n(&images[image * whole + first], size, &own[image * size]);
      std::ranges::transform(places_.at(input.value), inputs_[input.port].mutable_values().begin(),
                             [&](int64_t place) { return own[place]; });
      first += size;
    }
    const std::vector<Tensor> outputs = session_(inputs_);
    for (const onnx::Holder& holder : ports_.given) {
      const Tensor& tensor = outputs.at(holder.port);
      if (tensor.dims() != holder.form.dims())
        refuse("'{}' is {}, not {}", graph_.values[holder.value].name, to_string(tensor.dims()),
               to_string(holder.form.dims()));
      std::vector<float>& own = numbers[holder.value] =
          std::vector<float>(batch_ * graph_.shape(holder.value).size());
      const float* element = tensor.data();
      for (const int64_t place : places_.at(holder.value)) own[place] = *element++;
    }
    if (program_) {
      for (const ValueId value : read_by_rest_) program_->write(value, numbers.at(value));
      program_->run();
      for (const ValueId value : rest_)
        program_->read(value,
                       numbers[value] = std::vector<float>(batch_ * graph_.shape(value).size()));
    }
    for (const onnx::Holder& input : ports_.fed) numbers.erase(input.value);
    return numbers;
  }

  onnx::Session session_;
  const Graph& graph_;
  const onnx::Ports& ports_;
  std::vector<Tensor> inputs_;
  int64_t batch_;
  std::map<ValueId, std::vector<int64_t>> places_;
  // What the file has no tensor for, such as the logits inside one of its nodes, we work out.
  std::vector<ValueId> rest_;
  std::vector<ValueId> read_by_rest_;
  std::unique_ptr<Program> program_;
  std::map<ValueId, std::vector<float>> numbers_;
};

}  // namespace

LoadedFile::LoadedFile(Model model, const std::optional<InputFile>& file, onnx::Lender load,
                       Device& device)
    : model_(std::move(model)), load_(std::move(load)), device_(&device) {
  if (!file) return;
  ports_ = onnx::ports_of(*file, graph(), answers_of(graph()).values);
  if (load_) session_ = load_(ports_.model);
}

LoadedFile LoadedFile::written(const Model& model, const onnx::Lender& load, Device& device) {
  const Graph& graph = model->graph;
  if (model.format() == Format::caffe) {
    const Model read =
        Model::from_caffe(model.to_prototxt(), model.to_caffemodel(), model.input_shape());
    return {with_meanings_of(graph, read), std::nullopt, {}, device};
  }
  const std::string bytes = model.to_onnx();
  return {with_meanings_of(graph, read_onnx(bytes, model.input_shape(), graph.fed > 1)),
          InputFile("the model", bytes), load, device};
}

LoadedFile LoadedFile::original(const Model& model, const onnx::Lender& load, Device& device) {
  if (model.format() == Format::caffe) return {model, std::nullopt, {}, device};
  const bool is_as_stored =
      is_there(model->source.model) && !model->has_random_weights() && !model->cut &&
      (!model->declared_input.known() || model->declared_input == model.input_shape());
  return is_as_stored ? LoadedFile(model, model->source.model, load, device)
                      : written(model, load, device);
}

Network LoadedFile::network() const {
  if (!session_) return &graph();
  const auto runner = std::make_shared<SessionRunner>(
      ports_.more_outputs.empty() ? session_ : load_(ports_.model + ports_.more_outputs), graph(),
      ports_, plain_inputs(input_dims(usual_trial()), ports_), *device_);
  return {&graph(), [runner](std::span<const float> images) -> ValueReader {
            runner->run(images);
            return std::bind_front(&SessionRunner::read, runner);
          }};
}

Trial LoadedFile::usual_trial() const {
  return {ports_.fed.empty() ? 1 : static_cast<int>(ports_.fed[0].form.images()),
          model_.input_shape()};
}

std::vector<Trial> LoadedFile::trials() const {
  constexpr int kOtherBatch = 3;
  constexpr int kCoarsestStride = 32;
  const Trial usual = usual_trial();
  std::vector<Trial> all{usual};
  if (ports_.fed.empty()) return all;
  const Form& form = ports_.fed[0].form;
  const Dims& declared = ports_.inputs[ports_.fed[0].port].dims;
  if (declared[0] == 0 && session_) all.push_back({kOtherBatch, usual.shape});
  const auto is_open = [&](int axis) {
    return form.axis_along(axis) >= 0 && declared[form.axis_along(axis)] == 0;
  };
  const auto add = [&](int height, int width) {
    const Trial trial{usual.batch,
                      {usual.shape.c, is_open(kRows) ? height : usual.shape.h,
                       is_open(kColumns) ? width : usual.shape.w}};
    if (!contains(all, trial)) all.push_back(trial);
  };
  const auto halved = [](int side) {
    return side >= 2 * kCoarsestStride ? side / 2 / kCoarsestStride * kCoarsestStride
                                       : (side + 1) / 2;
  };
  const auto [c, h, w] = usual.shape;
  add(h + kCoarsestStride, w + 2 * kCoarsestStride);
  add(halved(h), halved(w));
  add(halved(h) + 2, halved(w) + 8);
  add(halved(h) + 1, halved(w) + 3);
  return all;
}

std::vector<Dims> LoadedFile::input_dims(const Trial& trial) const {
  std::vector<Dims> all;
  for (const onnx::Port& port : ports_.inputs) {
    Dims& dims = all.emplace_back(port.dims);
    if (!dims.empty() && dims[0] == 0) dims[0] = trial.batch;
    std::ranges::replace(dims, 0, 1);
  }
  const Shape& first = model_.input_shape();
  for (const auto& [value, port, form] : ports_.fed) {
    all[port] = form.dims();
    all[port][0] = trial.batch;
    for (const int axis : {kRows, kColumns}) {
      const int own = form.axis_along(axis);
      if (own >= 0 && ports_.inputs[port].dims[own] == 0 &&
          extents_of(graph().shape(value))[axis] == extents_of(first)[axis])
        all[port][own] = extents_of(trial.shape)[axis];
    }
  }
  return all;
}

std::vector<Dims> LoadedFile::outputs_at(const Trial& trial) const {
  if (!session_) return own_outputs_at(trial);
  std::vector<Dims> all;
  for (const Tensor& output : session_(plain_inputs(input_dims(trial), ports_))) {
    const std::string& name = ports_.outputs.at(all.size()).name;
    const bool is_known = std::ranges::any_of(graph().outputs, [&](ValueId value) {
      return graph().values[value].output_name == name && graph().shape(value).known();
    });
    all.push_back(is_known ? output.dims() : Dims(output.dims().size()));
  }
  return all;
}

/// Our reader works out every shape, and refuses a file in which they do not fit.
std::vector<Dims> LoadedFile::own_outputs_at(const Trial& trial) const {
  const Model model =
      trial == usual_trial() ? model_ : read_onnx(ports_.model, trial.shape, graph().fed > 1);
  std::vector<Dims> all;
  for (const ValueId output : model->graph.outputs) {
    const auto [c, h, w] = model->graph.shape(output);
    all.push_back({c, h, w});
  }
  return all;
}

}  // namespace prune
