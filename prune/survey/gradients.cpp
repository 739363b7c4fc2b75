#include "prune/survey/gradients.h"

#include "prune/calibrate/activations.h"
#include "prune/evaluate/answers.h"

namespace prune {

void for_each_gradient(const Calibration& calibration, const Graph& graph,
                       const std::vector<ValueId>& values, bool keeps_values, double temperature,
                       const std::function<void(Program&, std::span<const int> images)>& visit) {
  const Answers answers = answers_of(graph);
  ProgramSpec spec{graph.fed_inputs(),
                   answers.values,
                   {gradient_batch(graph, *calibration.context.device)},
                   {answers.values, values}};
  for (const ValueId value : values) {
    if (keeps_values && !contains(spec.outputs, value) && !contains(spec.inputs, value))
      spec.outputs.push_back(value);
  }
  const auto program = calibration.context.device->compile(graph, spec);
  // Objects are few, so a small set of pictures has too few of them.
  constexpr int kEnoughPictures = 300;
  const int variants = calibration.variants.makes_mosaics()
                           ? kEnoughPictures / static_cast<int>(calibration.fitted.size()) + 1
                           : 1;
  const ResizedImages inputs = inputs_for(graph, calibration.variants);
  BatchReader reader(inputs, calibration.with_variants(calibration.own_images(), variants),
                     spec.execution.batch);
  Stage stage(calibration.context.log, "Weigh", reader.batches());
  for (int batch = 0; batch < reader.batches(); ++batch) {
    const std::span<const int> images = reader.indices(batch);
    feed(*program, graph, reader.read(batch));
    program->run();
    for (const Answer& answer : answers.all) {
      const Shape& shape = answer.shape;
      std::vector<float> direction = read_answer(*program, graph, answer, images.size());
      for (size_t slot = 0; slot < images.size(); ++slot) {
        answer.kind->draw_direction(std::span(direction).subspan(slot * shape.size(), shape.size()),
                                    shape, temperature,
                                    Random(calibration.context.seed)
                                        .fork("directions")
                                        .fork(answer.values.front())
                                        .fork(images[slot]));
      }
      write_answer_gradient(*program, graph, answer, direction);
    }
    program->backward();
    visit(*program, images);
    stage.advance();
  }
}

int gradient_positions(const Calibration& calibration) {
  // Gradients are sparse, so they need more rows than patches do, above all where only objects have
  // any.
  return calibration.variants.makes_mosaics() ? 1024 : 64;
}

}  // namespace prune
