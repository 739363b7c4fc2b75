// Binds the commands of prune.h. The package in prune/ makes them pleasant.

#include <fmt/format.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <atomic>

#include "proto/data/arrays.h"
#include "prune/commands/caller.h"
#include "prune/commands/declared_flags.h"
#include "prune/commands/recipe_run.h"
#include "prune/recipe/names.h"
#include "prune/recipe/yaml.h"
#include "runtime/timing/stopwatch.h"

namespace prune {
namespace {

namespace py = pybind11;

/// Calls into Python from a run, which does not hold the GIL. The first exception cancels the run,
/// and is raised again once that has unwound.
class Callbacks {
 public:
  Callbacks(py::object progress, py::object metric)
      : progress_(std::move(progress)), metric_(std::move(metric)) {}

  void add_to(Caller& caller) {
    caller.progress = [this](const Progress& news) {
      return call([&] { progress_(news.kind, py::bytes(news.text), news.stage, news.share); });
    };
    caller.is_cancelled = [this] { return is_interrupted(); };
    if (metric_.is_none()) return;
    caller.metric = [this](const Model& model) {
      const std::string file = model.to_onnx();
      double value = 0;
      if (!call([&] { value = metric_(py::bytes(file)).cast<double>(); })) throw Cancelled();
      return value;
    };
  }

  void raise_any() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  template <class Work>
  bool call(const Work& work) {
    const py::gil_scoped_acquire lock;
    try {
      if (!failure_) work();
    } catch (const py::error_already_set&) {
      failure_ = std::current_exception();
      has_failed_ = true;
    }
    return !failure_;
  }

  /// Taking the GIL may mean waiting for another thread, so it is done only now and then.
  bool is_interrupted() {
    constexpr double kSeconds = 0.1;
    if (since_check_.seconds() > kSeconds) {
      since_check_ = {};
      call([] {
        if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      });
    }
    return has_failed_;
  }

  py::object progress_;
  py::object metric_;
  std::exception_ptr failure_;  ///< Guarded by the GIL.
  std::atomic<bool> has_failed_ = false;
  Stopwatch since_check_;
};

std::string keyword_of(const Flag& flag) {
  std::string keyword = flag.name;
  std::ranges::replace(keyword, '-', '_');
  return keyword;
}

void set_flags(const char* command, const Flags& flags, const py::dict& keywords) {
  for (const auto& keyword : keywords) {
    const auto name = keyword.first.cast<std::string>();
    const auto flag = std::ranges::find(flags, name, keyword_of);
    if (flag == flags.end())
      throw py::type_error(fmt::format("{}() has no option '{}'", command, name));
    if (keyword.second.is_none()) continue;
    try {
      std::visit([&]<class Value>(Value* value) { *value = keyword.second.cast<Value>(); },
                 flag->value);
    } catch (const py::cast_error&) {
      throw py::type_error(fmt::format("{}(): '{}' cannot be {}", command, name,
                                       py::repr(keyword.second).cast<std::string>()));
    }
  }
}

/// From a list of an input's name, a path or a contiguous array, and the array's labels.
std::vector<InputData> data_of(const py::handle& inputs) {
  std::vector<InputData> all;
  for (auto& [input, images, labels] :
       inputs.cast<std::vector<std::tuple<std::string, py::object, std::vector<int>>>>()) {
    InputData& data = all.emplace_back(InputData{input});
    if (py::isinstance<py::str>(images)) {
      data.path = images.cast<Path>();
      continue;
    }
    const py::buffer_info array = images.cast<py::buffer>().request();
    data.dataset = image_array_of(
        {static_cast<const char*>(array.ptr), static_cast<size_t>(array.size * array.itemsize)},
        array.itemsize == 1 ? "u1" : "f4", Dims(array.shape.begin(), array.shape.end()),
        std::move(labels));
  }
  return all;
}

/// It refers to the bytes and arrays of `inputs`, which is an Inputs of _inputs.py.
Caller caller_of(const py::object& inputs) {
  Caller caller;
  caller.model = inputs.attr("model").cast<std::string_view>();
  caller.baseline = inputs.attr("baseline").cast<std::string_view>();
  caller.data = data_of(inputs.attr("data"));
  caller.test_data = data_of(inputs.attr("test_data"));
  caller.validation_data = data_of(inputs.attr("validation_data"));
  if (const auto steps = inputs.attr("steps").cast<std::string>(); !steps.empty())
    caller.preprocess = parse_preprocess(steps);
  return caller;
}

/// Gives the text, the JSON, whether the result fell short, and its files.
template <class Own>
void bind_command(py::module_& module, const char* name, Result (*command)(const Own&)) {
  const py::handle input_error = module.attr("InputError");
  module.def(name, [=](const py::dict& flags, const py::object& inputs, py::object progress,
                       py::object metric) {
    Own options;
    set_flags(name, flags_of(options), flags);
    Callbacks callbacks(std::move(progress), std::move(metric));
    Caller caller;
    options.caller = &caller;
    options.strict = true;
    Result result;
    bool fell_short = false;
    try {
      caller = caller_of(inputs);
      callbacks.add_to(caller);
      const py::gil_scoped_release unlocked;
      result = command(options);
    } catch (const FellShort& shortfall) {
      result = shortfall.result();
      fell_short = true;
    } catch (const std::invalid_argument& error) {
      // As bytes, since a file's or a layer's name need not be UTF-8.
      PyErr_SetObject(input_error.ptr(), py::bytes(error.what()).ptr());
      throw py::error_already_set();
    } catch (const Cancelled&) {
      callbacks.raise_any();
      throw;
    }
    callbacks.raise_any();
    return py::make_tuple(py::bytes(result.text), py::bytes(result.json), fell_short,
                          std::move(caller.delivery));
  });
}

void bind_delivery(py::module_& module) {
  py::class_<Delivery>(module, "Delivery")
      .def("onnx",
           [](const Delivery& delivery) {
             return py::bytes(delivery.files.model.value().to_onnx());
           })
      .def("page", [](const Delivery& delivery) { return py::bytes(delivery.report.html); })
      .def("save", [](const Delivery& delivery, const Path& folder) {
        Log log;
        delivery.save(folder, log);
        return std::vector<py::bytes>(log.warnings().begin(), log.warnings().end());
      });
}

}  // namespace
}  // namespace prune

PYBIND11_MODULE(_native, module) {
  using namespace prune;
  py::exception<std::invalid_argument>(module, "InputError").release();
  py::enum_<Progress::Kind>(module, "News")
      .value("note", Progress::Kind::note)
      .value("warning", Progress::Kind::warning)
      .value("advanced", Progress::Kind::advanced)
      .value("finished", Progress::Kind::finished)
      .value("stopped", Progress::Kind::stopped);
  bind_delivery(module);
  bind_command(module, "compress", compress);
  bind_command(module, "judge_trained", judge_trained);
  bind_command(module, "info", info);
  bind_command(module, "test", test);
  bind_command(module, "time", prune::time);
  bind_command(module, "explain", explain);
  module.def("version", version);
  module.def("is_only_a_flag", [](const std::string& keyword) {
    CompressOptions options;
    const Flags flags = flags_of(options);
    return !contains(kRecipeKeys, keyword) && std::ranges::count(flags, keyword, keyword_of) > 0;
  });
}
