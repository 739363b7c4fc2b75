#include "proto/caffe/solver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "proto/caffe/layers.h"
#include "proto/caffe/net_graph.h"
#include "proto/text.h"
#include "runtime/error.h"

namespace prune::caffe {
namespace {

using Settings = schema::SolverParameter;

void forbid(bool present, const char* setting) {
  if (present) refuse("{} is not supported", setting);
}

UpdateRule to_rule(const Settings& s) {
  const std::string type =
      s.has_solver_type() ? Settings::SolverType_Name(s.solver_type()) : s.type();
  const std::vector<std::string> names{"sgd", "nesterov", "adam"};
  const auto found = std::find(names.begin(), names.end(), lower_case(type));
  if (found == names.end()) refuse("type '{}' is not supported: use SGD, Nesterov or Adam", type);
  if (s.regularization_type() != "L1" && s.regularization_type() != "L2")
    refuse("regularization_type must be L1 or L2, not '{}'", s.regularization_type());
  if (!(s.momentum() >= 0 && s.momentum() < 1 && s.momentum2() >= 0 && s.momentum2() < 1))
    refuse("momentum and momentum2 must be from 0 to below 1");
  if (!(s.delta() > 0)) refuse("delta must be above 0");
  return {static_cast<UpdateRule::Method>(found - names.begin()),
          s.momentum(),
          s.momentum2(),
          s.delta(),
          s.weight_decay(),
          s.regularization_type() == "L1"};
}

Schedule to_schedule(const Settings& s) {
  const std::vector<std::string> names{"fixed",     "step", "exp",    "inv",
                                       "multistep", "poly", "sigmoid"};
  const auto found = std::find(names.begin(), names.end(), s.lr_policy());
  if (found == names.end())
    refuse("lr_policy must be one of {}, not '{}'", fmt::join(names, ", "), s.lr_policy());
  if (s.lr_policy() == "step" && s.stepsize() < 1) refuse("lr_policy 'step' needs a stepsize");
  if (s.max_iter() < 1 || s.iter_size() < 1 || s.average_loss() < 1)
    refuse("max_iter, iter_size and average_loss must be 1 or more");
  if (!(s.base_lr() > 0)) refuse("base_lr must be above 0");
  return {static_cast<Schedule::Policy>(found - names.begin()),
          s.base_lr(),
          s.max_iter(),
          s.gamma(),
          s.power(),
          s.stepsize(),
          {s.stepvalue().begin(), s.stepvalue().end()}};
}

Loss to_loss(const Layer& layer, const Graph& graph) {
  using Mode = schema::LossParameter;
  const Mode& p = layer.loss_param();
  if (layer.bottom_size() != 2) refuse("it needs scores and labels");
  forbid(layer.softmax_param().axis() != 1, "an axis other than 1");
  const auto scores = std::find_if(graph.outputs.begin(), graph.outputs.end(), [&](ValueId value) {
    return graph.values[value].name == layer.bottom(0);
  });
  if (scores == graph.outputs.end()) refuse("no layer computes its scores");
  const auto mode = p.has_normalization() || !p.has_normalize() ? p.normalization()
                    : p.normalize()                             ? Mode::VALID
                                                                : Mode::BATCH_SIZE;
  return {*scores, layer.loss_weight().empty() ? 1 : layer.loss_weight(0),
          p.has_ignore_label() ? std::optional(p.ignore_label()) : std::nullopt,
          mode == Mode::VALID  ? Loss::Divisor::counted_labels
          : mode == Mode::NONE ? Loss::Divisor::none
                               : Loss::Divisor::batch};
}

void take_layer(const Layer& layer, const std::optional<DataLayer>& data, PhaseNet& net) {
  const auto& weights = layer.loss_weight();
  if (layer.type() == "SoftmaxWithLoss") {
    forbid(!layer.propagate_down().empty() && !layer.propagate_down(0), "propagate_down");
    net.losses.push_back(to_loss(layer, net.graph));
    if (data && layer.bottom(1) != data->labels)
      refuse("its labels must be the second top of the first data layer, '{}'", data->name);
    return;
  }
  if (layer.type().ends_with("Loss"))
    refuse("{} is not supported; only SoftmaxWithLoss is", layer.type());
  forbid(layer.type() == "HDF5Output", "HDF5Output");
  forbid(std::any_of(weights.begin(), weights.end(), [](float weight) { return weight != 0; }),
         "a loss_weight");
  forbid(contains(layer.propagate_down(), false), "propagate_down");
  forbid(layer.data_param().rand_skip() > 0 || layer.image_data_param().rand_skip() > 0,
         "rand_skip");
}

PhaseNet to_phase_net(const Path& solver, const std::string& file, const Net& inline_net,
                      const schema::NetState& state, Phase phase, Warnings& warnings) {
  PhaseNet result{file.empty() ? solver : locate_beside(solver, file), {}, {}};
  Net net = file.empty() ? inline_net : read_net(result.file, warnings);
  net.mutable_state()->MergeFrom(state);
  std::string place = result.file.string();
  try {
    result.graph = build_graph(net, phase);
    if (phase == Phase::test) warn_of_training_layers(result.graph, warnings);
    const std::optional<DataLayer> data = find_data_layer(result.graph, phase);
    for (const Layer& layer : net.layer()) {
      place = fmt::format("{}: layer '{}'", result.file.string(), layer.name());
      if (is_active(net, layer, to_schema(phase))) take_layer(layer, data, result);
    }
  } catch (const InputError& error) {
    refuse("{}: {}", place, error.what());
  }
  return result;
}

void take_nets(const Path& path, const Settings& s, Solver& solver, Warnings& warnings) {
  if (int{s.has_net()} + int{s.has_net_param()} + int{s.has_train_net()} +
          int{s.has_train_net_param()} !=
      1)
    refuse("it needs exactly one of net, net_param, train_net and train_net_param");
  solver.training = to_phase_net(path, s.net() + s.train_net(),
                                 s.has_net_param() ? s.net_param() : s.train_net_param(),
                                 s.train_state(), Phase::train, warnings);
  if (solver.training.losses.empty())
    refuse("{} has no SoftmaxWithLoss layer to train by", solver.training.file.string());
  const int own_nets = s.test_net_size() + s.test_net_param_size();
  forbid(std::max({s.test_iter_size(), s.test_state_size(), own_nets}) > 1,
         "more than one test net");
  if (s.test_iter().empty() && own_nets == 0) return;
  if (s.test_iter().empty() || s.test_iter(0) < 1 || s.test_interval() < 1)
    refuse("a test needs test_iter and test_interval");
  if (own_nets == 0 && !s.has_net() && !s.has_net_param())
    refuse("test_iter needs a net or a test_net");
  solver.testing = to_phase_net(path,
                                own_nets == 0          ? s.net()
                                : s.test_net().empty() ? ""
                                                       : s.test_net(0),
                                s.test_net_param().empty() ? s.net_param() : s.test_net_param(0),
                                s.test_state().empty() ? schema::NetState() : s.test_state(0),
                                Phase::test, warnings);
  solver.test_batches = s.test_iter(0);
}

Solver to_solver(const Path& path, const Settings& s, Warnings& warnings) {
  forbid(s.debug_info(), "debug_info");
  forbid(s.snapshot_diff(), "snapshot_diff");
  forbid(s.snapshot_format() == Settings::HDF5, "snapshot_format HDF5");
  Solver solver;
  solver.settings = {to_rule(s), to_schedule(s), 1, s.iter_size(), s.clip_gradients()};
  take_nets(path, s, solver, warnings);
  solver.test_interval = s.test_interval();
  solver.test_first = s.test_initialization();
  solver.display = s.display();
  solver.averaged_losses = s.average_loss();
  solver.snapshot_interval = s.snapshot();
  solver.snapshot_at_end = s.snapshot_after_train();
  solver.snapshot_prefix =
      s.snapshot_prefix().empty() ? Path(path).replace_extension() : Path(s.snapshot_prefix());
  std::error_code ignored;
  if (!solver.snapshot_prefix.has_filename() || is_directory(solver.snapshot_prefix, ignored))
    solver.snapshot_prefix /= path.stem();
  for (const std::string& list : s.weights()) {
    std::istringstream files(list);
    for (std::string file; std::getline(files, file, ',');)
      solver.weights.push_back(locate_beside(path, trimmed(file)));
  }
  if (s.random_seed() >= 0) solver.seed = s.random_seed();
  if (s.has_solver_mode() && s.solver_mode() == Settings::GPU) solver.gpu = s.device_id();
  return solver;
}

}  // namespace

Solver read_solver(const Path& path, Warnings& warnings) {
  Settings settings;
  const std::vector<std::string> unknown =
      parse_text_message(path, read_prototxt_text(path), settings);
  if (contains(unknown, "layer") || contains(unknown, "layers"))
    refuse("{}: it looks like a network, not a solver", path.string());
  if (!unknown.empty())
    refuse("{}: stock Caffe has no such setting, so it cannot be honoured: {}", path.string(),
           fmt::join(unknown, ", "));
  return naming(path.string(), [&] { return to_solver(path, settings, warnings); });
}

}  // namespace prune::caffe
